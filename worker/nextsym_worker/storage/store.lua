-- The bookkeeping of a store in Redis, with the policy that store.py describes.
-- A Redis that evicts may drop any of these keys. That must only ever cost misses.
local prefix, budget, lifetime = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local favoured_uses, operation = tonumber(ARGV[4]), ARGV[5]

local sizes = KEYS[1] -- by key, and the totals '#all' and '#favoured'
local uses = KEYS[2]
local renewed = KEYS[3] -- every key, by time
local ordinary = KEYS[4] -- by time
local favoured = KEYS[5] -- by uses
local declared = {} -- the rest are the values that this call may touch
for index = 6, #KEYS do declared[KEYS[index]] = true end

local clock = redis.call('TIME')
local now = clock[1] * 1000 + clock[2] / 1000

local function value(key) return prefix .. 'value:' .. key end
local function number(hash, field) return tonumber(redis.call('HGET', hash, field)) or 0 end
local function lowest(set) return redis.call('ZRANGE', set, 0, 0)[1] end
local function charge(total, key, sign)
  local size = number(sizes, key)
  if size > 0 then redis.call('HINCRBY', sizes, total, sign * size) end
end

local function close_account(key)
  if redis.call('ZREM', favoured, key) == 1 then charge('#favoured', key, -1) end
  charge('#all', key, -1)
  redis.call('HDEL', sizes, key)
  redis.call('HDEL', uses, key)
  redis.call('ZREM', renewed, key)
  redis.call('ZREM', ordinary, key)
end

local function touch(key, count)
  redis.call('PEXPIRE', value(key), lifetime)
  redis.call('ZADD', renewed, now, key)
  if count < favoured_uses then
    redis.call('ZADD', ordinary, now, key)
  elseif redis.call('ZADD', favoured, count, key) == 1 then
    redis.call('ZREM', ordinary, key)
    charge('#favoured', key, 1)
  end
end

local operations = {}

function operations.draft(chunk)
  redis.call('RPUSH', KEYS[6], chunk)
  redis.call('EXPIRE', KEYS[6], 60)
end

-- KEYS[6] is a draft of `count` chunks. If room must be made from values that are not declared,
-- this returns the next few of them, to be declared in another call.
function operations.put(key, size, replace, count, last_chunk)
  local draft = KEYS[6]
  if last_chunk then operations.draft(last_chunk) end
  if redis.call('LLEN', draft) ~= tonumber(count)
      or (replace == '0' and redis.call('EXISTS', value(key)) == 1) then
    redis.call('UNLINK', draft)
    return {}
  end
  while number(sizes, '#all') - number(sizes, key) + size > budget do
    local set = lowest(ordinary) and ordinary or renewed
    local victim = lowest(set)
    if not victim then
      redis.call('UNLINK', sizes)
    elseif declared[value(victim)] then
      close_account(victim)
      if victim ~= key then redis.call('UNLINK', value(victim)) end
    else
      return redis.call('ZRANGE', set, 0, 63)
    end
  end
  close_account(key)
  redis.call('RENAME', draft, value(key))
  redis.call('HSET', sizes, key, size)
  charge('#all', key, 1)
  touch(key, 0)
  return {}
end

function operations.renew(more, ...)
  local keys = {...}
  for _, key in ipairs(keys) do
    if redis.call('EXISTS', value(key)) == 0 then return 0 end
  end
  local least = number(uses, keys[1]) + more
  for _, key in ipairs(keys) do
    local count = math.max(number(uses, key), least)
    redis.call('HSET', uses, key, count)
    touch(key, count)
  end
  while number(sizes, '#favoured') > budget / 2 and lowest(favoured) do
    local key = redis.call('ZPOPMIN', favoured)[1]
    charge('#favoured', key, -1)
    redis.call('ZADD', ordinary, now, key)
  end
  return 1
end

function operations.supersede(key) return redis.call('ZADD', ordinary, 'XX', 0, key) end

function operations.size() return number(sizes, '#all') end

-- Redis expires the values itself. Their accounts are closed here, some at each call.
for _, key in ipairs(redis.call('ZRANGEBYSCORE', renewed, 0, now - lifetime, 'LIMIT', 0, 200)) do
  close_account(key)
end
return operations[operation](unpack(ARGV, 6))
