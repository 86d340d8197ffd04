#!lua flags=allow-oom
-- The steps of redis_queue.py that must be atomic. They run in a full Redis too, so that it can
-- empty: there a new job is refused earlier, when its body is uploaded.
local group, consumer, lease, operation = 'workers', ARGV[1], ARGV[2], ARGV[3]
local turns = KEYS[1] -- the streams that have entries, by when each was last served
local usage = KEYS[2] -- 'jobs' and 'bytes', in all and for each caller
local totals = KEYS[3]
local stream, record, body = KEYS[4], KEYS[5], KEYS[6] -- of one job; or else, all the streams

local function now()
  local clock = redis.call('TIME')
  return clock[1] + clock[2] / 1e6
end

local function charges(caller, size)
  return {{'jobs', 1}, {'jobs:' .. caller, 1}, {'bytes', size}, {'bytes:' .. caller, size}}
end

-- Pending entries, each as {id, consumer, idle time, deliveries}.
local function pending(key, idle, from, to)
  if redis.call('EXISTS', key) == 0 then return {} end
  return redis.call('XPENDING', key, group, 'IDLE', idle, from, to, 1000000)
end

-- Ended jobs are deleted, so whatever follows the last pending entry is yet to be delivered.
local function next_entry(key)
  if redis.call('EXISTS', key) == 0 then return nil end
  local last = redis.call('XPENDING', key, group)[3] or '0'
  return redis.call('XRANGE', key, '(' .. last, '+', 'COUNT', 1)[1]
end

local function held_entry()
  local entry = redis.call('HGET', record, 'entry')
  local found = entry and pending(stream, 0, entry, entry)[1]
  return found and found[2] == consumer and entry
end

local function delete(entry)
  redis.call('XACK', stream, group, entry)
  redis.call('XDEL', stream, entry)
  if redis.call('XLEN', stream) == 0 then
    redis.call('UNLINK', stream)
    redis.call('ZREM', turns, stream)
  end
end

-- A process of format 1 knows nothing of streams, so a job that it ended has left its entry.
local function has_ended(id)
  if redis.call('EXISTS', record) == 1 then return false end
  for _, left in ipairs(redis.call('XRANGE', stream, '-', '+')) do
    if cjson.decode(left[2][2]).id == id then delete(left[1]) end
  end
  return true
end

local operations = {}

function operations.enqueue(job)
  if redis.call('EXISTS', record) == 0 or redis.call('HGET', record, 'entry') then return end
  if redis.call('EXISTS', stream) == 0 then
    redis.call('XGROUP', 'CREATE', stream, group, 0, 'MKSTREAM')
    redis.call('ZADD', turns, now(), stream)
  end
  redis.call('HSET', record, 'entry', redis.call('XADD', stream, '*', 'job', job))
  redis.call('PUBLISH', 'nextsym:jobs:queued', '')
end

-- Returns the number of the limit that is reached, if any. The limits are listed as `charges` are.
function operations.submit(job, caller, size, ...)
  local limits = {...}
  if redis.call('STRLEN', body) ~= tonumber(size) then return redis.error_reply('upload lost') end
  for index, charge in ipairs(charges(caller, size)) do
    if (redis.call('HGET', usage, charge[1]) or 0) + charge[2] > tonumber(limits[index]) then
      redis.call('UNLINK', body)
      return index
    end
  end
  for _, charge in ipairs(charges(caller, size)) do
    redis.call('HINCRBY', usage, charge[1], charge[2])
  end
  redis.call('PERSIST', body)
  redis.call('HSET', record, 'job', job, 'status', 'queued', 'progress', 0)
  operations.enqueue(job)
end

-- The jobs whose workers are silent, then each stream's next job, with their deliveries so far.
function operations.waiting()
  local lost, new = {}, {}
  for index = 4, #KEYS do
    for _, found in ipairs(pending(KEYS[index], lease, '-', '+')) do
      local entry = redis.call('XRANGE', KEYS[index], found[1], found[1])[1]
      table.insert(lost, {entry[2][2], found[4]})
    end
    local entry = next_entry(KEYS[index])
    if entry then table.insert(new, {entry[2][2], 0}) end
  end
  return {lost, new}
end

-- Only if the entry still waits as `waiting` showed it.
function operations.claim(id, deliveries)
  if has_ended(id) then return false end
  local entry = redis.call('HGET', record, 'entry')
  local lost, new = pending(stream, lease, entry, entry)[1], next_entry(stream)
  if lost and lost[4] == tonumber(deliveries) then
    redis.call('XCLAIM', stream, group, consumer, lease, entry)
  elseif new and new[1] == entry then
    redis.call('XREADGROUP', 'GROUP', group, consumer, 'COUNT', 1, 'STREAMS', stream, '>')
  else
    return false
  end
  redis.call('ZADD', turns, now(), stream)
  return true
end

-- With JUSTID, a claim resets the idle time and counts no delivery.
function operations.report(id, progress)
  local entry = not has_ended(id) and held_entry()
  if not entry then return false end
  redis.call('XCLAIM', stream, group, consumer, 0, entry, 'JUSTID')
  redis.call('HSET', record, 'status', 'running', 'progress', progress)
  return true
end

function operations.hand_back(deliveries)
  local entry = held_entry()
  if not entry then return end
  redis.call('XCLAIM', stream, group, consumer, 0, entry, 'TIME', 0, 'RETRYCOUNT', deliveries)
  redis.call('HSET', record, 'status', 'queued', 'progress', 0)
  redis.call('PUBLISH', 'nextsym:jobs:queued', '')
end

function operations.is_lost()
  local entry = redis.call('HGET', record, 'entry')
  return entry and #pending(stream, lease, entry, entry) > 0
end

function operations.remove(id, caller, size, amounts)
  if has_ended(id) then return end
  local entry = redis.call('HGET', record, 'entry')
  redis.call('UNLINK', record, body)
  if entry then delete(entry) end
  for _, charge in ipairs(charges(caller, size)) do
    redis.call('HINCRBY', usage, charge[1], 0 - charge[2])
  end
  for name, amount in pairs(cjson.decode(amounts)) do
    redis.call('HINCRBYFLOAT', totals, name, amount)
  end
  redis.call('PUBLISH', 'nextsym:jobs:ended', id)
end

function operations.figures()
  local running, held = 0, redis.call('HMGET', usage, 'jobs', 'bytes')
  for index = 4, #KEYS do
    running = running + #pending(KEYS[index], 0, '-', '+') - #pending(KEYS[index], lease, '-', '+')
  end
  local queued = (held[1] or 0) - running
  return {
    'queued', queued, 'running', running, 'bytes', held[2] or 0,
    unpack(redis.call('HGETALL', totals)),
  }
end

-- Here KEYS[4] is the set of workers, by when each was last heard from.
function operations.workers(name)
  if name then redis.call('ZADD', KEYS[4], now(), name) end
  redis.call('ZREMRANGEBYSCORE', KEYS[4], 0, now() - lease / 1000)
  return redis.call('ZRANGE', KEYS[4], 0, -1)
end

return operations[operation](unpack(ARGV, 4))
