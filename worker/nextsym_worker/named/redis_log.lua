-- The steps of redis_log.py that must be atomic. log.py says what each does.
local operation, now = ARGV[1], tonumber(ARGV[2])
local usage = KEYS[1]
local receipts = KEYS[2] -- by id
local expiry = KEYS[3] -- each receipt's size and id, by when it expires
local heads, abouts = KEYS[4], KEYS[5] -- of one caller, by name
local entries, turn = KEYS[6], KEYS[7] -- of one model
local draft = KEYS[8] -- all of a new entry but its last piece

local operations = {}

-- Expired receipts go here, some at each call.
function operations.size()
  for _, member in ipairs(redis.call('ZRANGEBYSCORE', expiry, 0, now, 'LIMIT', 0, 1000)) do
    local size, id = string.match(member, '(%d+) (.*)')
    redis.call('ZREM', expiry, member)
    redis.call('HDEL', receipts, id)
    redis.call('DECRBY', usage, size)
  end
  return tonumber(redis.call('GET', usage)) or 0
end

function operations.leave(id, value, expires, size)
  if redis.call('HSETNX', receipts, id, value) == 0 then return end
  redis.call('ZADD', expiry, expires, size .. ' ' .. id)
  redis.call('INCRBY', usage, size)
end

function operations.commit(budget, name, expected, head, last, size, about, growth, barrier, own, id, ...)
  local entry = (redis.call('GETDEL', draft) or '') .. last
  if #entry ~= tonumber(size) then return redis.error_reply('upload lost') end
  if redis.call('HEXISTS', receipts, barrier) == 1 then return 'barred' end
  if (redis.call('HGET', heads, name) or '') ~= expected
      or (redis.call('GET', turn) or own) ~= own
      or redis.call('HEXISTS', receipts, id) == 1 then
    return 'overtaken'
  end
  if operations.size() + growth > tonumber(budget) and tonumber(growth) > 0 then return 'full' end
  if about ~= '' then
    redis.call('UNLINK', entries)
    redis.call('HSET', abouts, name, about)
  end
  redis.call('RPUSH', entries, entry)
  redis.call('HSET', heads, name, head)
  redis.call('INCRBY', usage, growth)
  operations.leave(id, ...)
  return 'done'
end

function operations.delete(name)
  local head = redis.call('HGET', heads, name)
  if not head then return false end
  redis.call('UNLINK', entries)
  redis.call('HDEL', heads, name)
  redis.call('HDEL', abouts, name)
  return redis.call('DECRBY', usage, cjson.decode(head).stored_bytes) and true
end

function operations.described(name)
  local rows = {}
  for _, each in ipairs(name and {name} or redis.call('HKEYS', heads)) do
    local head = redis.call('HGET', heads, each)
    if head then table.insert(rows, {each, head, redis.call('HGET', abouts, each)}) end
  end
  return rows
end

function operations.claim(own, milliseconds)
  local holder = redis.call('GET', turn) or own
  if milliseconds ~= '0' and own <= holder then
    redis.call('SET', turn, own, 'PX', milliseconds)
    return own
  end
  if own == holder then redis.call('UNLINK', turn) end
  return holder
end

return operations[operation](unpack(ARGV, 3))
