-- The bookkeeping of a store in Redis, with the policy that store.py describes.
-- A Redis that evicts may drop any of these keys. That must only ever cost misses.
local prefix, budget, lifetime = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local favoured_uses, operation = tonumber(ARGV[4]), ARGV[5]

local sizes = KEYS[1] -- by key, and the totals '#all' and '#favoured' .. holder
local uses = KEYS[2]
local renewed = KEYS[3] -- every key, by time
local holders = KEYS[4] -- by the bytes that they hold
local lines = KEYS[5] -- places, in lexical order: holder, line, position in it, key
local places = KEYS[6] -- by key
local declared = {} -- the rest are the values that this call may touch
for index = 7, #KEYS do declared[KEYS[index]] = true end
local ORDINARY, FAVOURED = '\0o', '\0f' -- a holder's two lines, by time and by uses

local clock = redis.call('TIME')
local now = clock[1] * 1000 + clock[2] / 1000

local function value(key) return prefix .. 'value:' .. key end
local function holder_of(key) return string.match(key, '^(.*):') or '' end
local function number(hash, field) return tonumber(redis.call('HGET', hash, field)) or 0 end
local function held(holder) return tonumber(redis.call('ZSCORE', holders, holder)) or 0 end

local function first_in(holder, line, count)
  local start = holder .. line
  local found = redis.call('ZRANGEBYLEX', lines, '[' .. start, '(' .. start .. ':', 'LIMIT', 0, count)
  for index, place in ipairs(found) do found[index] = string.sub(place, #start + 18) end
  return found
end

-- The key's line, if it stands in one, and its place there.
local function line_of(key)
  local place, start = redis.call('HGET', places, key), #holder_of(key)
  if not (place and redis.call('ZSCORE', lines, place)) then return nil end
  return string.sub(place, start + 1, start + 2), place
end

local function charge(key, line, sign)
  local holder, size = holder_of(key), sign * number(sizes, key)
  if size == 0 then return end
  if tonumber(redis.call('ZINCRBY', holders, size, holder)) <= 0 then
    redis.call('ZREM', holders, holder)
  end
  if line == FAVOURED and redis.call('HINCRBY', sizes, '#favoured' .. holder, size) <= 0 then
    redis.call('HDEL', sizes, '#favoured' .. holder)
  end
end

local function leave_line(key)
  local line, place = line_of(key)
  redis.call('HDEL', places, key)
  if not line then return end
  redis.call('ZREM', lines, place)
  charge(key, line, -1)
end

local function join_line(key, line, position)
  leave_line(key)
  local place = holder_of(key) .. line .. string.format('%017.0f', position) .. key
  redis.call('HSET', places, key, place)
  redis.call('ZADD', lines, 0, place)
  charge(key, line, 1)
end

local function close_account(key)
  leave_line(key)
  redis.call('HINCRBY', sizes, '#all', 0 - number(sizes, key))
  redis.call('HDEL', sizes, key)
  redis.call('HDEL', uses, key)
  redis.call('ZREM', renewed, key)
end

local function touch(key, count)
  redis.call('PEXPIRE', value(key), lifetime)
  redis.call('ZADD', renewed, now, key)
  if count < favoured_uses then
    join_line(key, ORDINARY, 1000 * now)
  else
    join_line(key, FAVOURED, count)
  end
end

-- The next few to leave, while `writer` adds `size` bytes. Values of format 1 stand in no line.
local function leaving(writer, size, count)
  local oldest = redis.call('ZRANGE', renewed, 0, count - 1)
  local holder = redis.call('ZRANGE', holders, -1, -1)[1]
  if not holder or (oldest[1] and not line_of(oldest[1])) then return oldest end
  if held(writer) > 0 and held(writer) + size >= held(holder) then holder = writer end
  local share = (held(holder) + (holder == writer and size or 0)) / 2
  while number(sizes, '#favoured' .. holder) > share do
    local least = first_in(holder, FAVOURED, 1)[1]
    if not (least and line_of(least) == FAVOURED) then break end
    join_line(least, ORDINARY, 1000 * now)
  end
  local found = first_in(holder, ORDINARY, count)
  if not found[1] then found = first_in(holder, FAVOURED, count) end
  if found[1] and line_of(found[1]) then return found end
  redis.call('UNLINK', holders, lines, places) -- they no longer agree
  return oldest
end

local operations = {}

-- If room must be made from values that are not declared, this returns the next few of them, to be
-- declared in another call.
function operations.make_room(key, size)
  local writer = holder_of(key)
  while number(sizes, '#all') - number(sizes, key) + size > budget do
    local victim = leaving(writer, size, 1)[1]
    if not victim then
      redis.call('UNLINK', sizes)
    elseif declared[value(victim)] then
      close_account(victim)
      if victim ~= key then redis.call('UNLINK', value(victim)) end
    else
      return leaving(writer, size, 64)
    end
  end
  return {}
end

function operations.draft(piece)
  redis.call('RPUSH', KEYS[7], piece)
  redis.call('EXPIRE', KEYS[7], 60)
end

-- KEYS[7] is a draft of `count` pieces.
function operations.put(key, size, replace, count, last_piece)
  local draft = KEYS[7]
  if last_piece then operations.draft(last_piece) end
  if replace == '0' and redis.call('EXISTS', value(key)) == 1 then
    redis.call('UNLINK', draft)
    return {}
  end
  if redis.call('LLEN', draft) ~= tonumber(count) then return redis.error_reply('upload lost') end
  local undeclared = operations.make_room(key, size)
  if undeclared[1] then return undeclared end
  close_account(key)
  redis.call('RENAME', draft, value(key))
  redis.call('HSET', sizes, key, size)
  redis.call('HINCRBY', sizes, '#all', size)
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
  return 1
end

function operations.supersede(key)
  if line_of(key) == ORDINARY then join_line(key, ORDINARY, 0) end
end

function operations.size() return number(sizes, '#all') end

-- Redis expires the values itself. Their accounts are closed here, some at each call.
for _, key in ipairs(redis.call('ZRANGEBYSCORE', renewed, 0, now - lifetime, 'LIMIT', 0, 200)) do
  close_account(key)
end
return operations[operation](unpack(ARGV, 6))
