-- The board of unfinished jobs in Redis. Each operation is atomic, and all times are Redis's own.
local prefix, lease, operation = ARGV[1], tonumber(ARGV[2]), ARGV[3]
local arguments = {unpack(ARGV, 4)}

local seen = prefix .. 'seen' -- every unfinished job, by when it was last known to be in hand
local running = prefix .. 'running'
local usage = prefix .. 'usage' -- 'jobs' and 'bytes', in all and for each caller
local totals = prefix .. 'totals'
local workers = prefix .. 'workers'

local clock = redis.call('TIME')
local now = clock[1] + clock[2] / 1e6

local function record(id) return prefix .. 'job:' .. id end
local function body(id) return prefix .. 'body:' .. id end
local function exists(id) return redis.call('EXISTS', record(id)) == 1 end

local function charges(caller, size)
  return {{'jobs', 1}, {'jobs:' .. caller, 1}, {'bytes', size}, {'bytes:' .. caller, size}}
end

local function release(id)
  redis.call('HDEL', record(id), 'holder')
  redis.call('HSET', record(id), 'status', 'queued', 'progress', 0)
  redis.call('SREM', running, id)
  redis.call('ZADD', seen, now, id)
end

local operations = {}

-- Returns 0, or the number of the limit that is reached. The limits follow the order of `charges`.
function operations.submit(id, job, caller, size, ...)
  local limits = {...}
  for index, charge in ipairs(charges(caller, size)) do
    if (redis.call('HGET', usage, charge[1]) or 0) + charge[2] > tonumber(limits[index]) then
      redis.call('UNLINK', body(id))
      return index
    end
  end
  for _, charge in ipairs(charges(caller, size)) do
    redis.call('HINCRBY', usage, charge[1], charge[2])
  end
  redis.call('PERSIST', body(id))
  redis.call('HSET', record(id), 'job', job, 'attempts', 0)
  release(id)
  return 0
end

-- Returns the job and its attempts, or nothing if it has ended or another worker holds it.
function operations.claim(id, holder)
  if not exists(id) then return false end
  redis.call('HSETNX', record(id), 'holder', holder)
  if redis.call('HGET', record(id), 'holder') ~= holder then return false end
  redis.call('ZADD', seen, now, id)
  return redis.call('HMGET', record(id), 'job', 'attempts')
end

function operations.begin(id)
  if not exists(id) then return 0 end
  redis.call('HSET', record(id), 'status', 'running')
  redis.call('HINCRBY', record(id), 'attempts', 1)
  redis.call('SADD', running, id)
  return 1
end

function operations.report(id, progress)
  if not exists(id) then return 0 end
  if tonumber(progress) > tonumber(redis.call('HGET', record(id), 'progress')) then
    redis.call('HSET', record(id), 'progress', progress)
  end
  redis.call('ZADD', seen, now, id)
  return 1
end

-- A run that its worker gave up in good order is not held against the job.
function operations.hand_back(id)
  if not exists(id) then return 0 end
  if redis.call('SISMEMBER', running, id) == 1 then
    redis.call('HINCRBY', record(id), 'attempts', -1)
  end
  release(id)
  return 1
end

-- SAQ's delivery goes too, since no worker may be left to clear it away.
function operations.remove(id, caller, size, amounts, delivery, queued, active, incomplete)
  redis.call('UNLINK', delivery)
  redis.call('LREM', queued, 0, delivery)
  redis.call('LREM', active, 0, delivery)
  redis.call('ZREM', incomplete, delivery)
  if redis.call('UNLINK', record(id)) == 0 then return 0 end
  redis.call('UNLINK', body(id))
  redis.call('ZREM', seen, id)
  redis.call('SREM', running, id)
  for _, charge in ipairs(charges(caller, size)) do
    redis.call('HINCRBY', usage, charge[1], 0 - charge[2])
  end
  for name, amount in pairs(cjson.decode(amounts)) do
    redis.call('HINCRBYFLOAT', totals, name, amount)
  end
  redis.call('PUBLISH', prefix .. 'ended', id)
  return 1
end

-- The jobs that nobody has held for a whole lease and that wait in none of the queues.
function operations.lost(...)
  local overdue = redis.call('ZRANGEBYSCORE', seen, 0, now - lease)
  local waiting, lost = {}, {}
  for _, queue in ipairs(#overdue > 0 and {...} or {}) do
    for _, name in ipairs(redis.call('LRANGE', queue, 0, -1)) do
      waiting[string.match(name, '[^:]*$')] = true
    end
  end
  for _, id in ipairs(overdue) do
    if not exists(id) then
      redis.call('ZREM', seen, id)
    else
      release(id)
      if not waiting[id] then lost[#lost + 1] = redis.call('HGET', record(id), 'job') end
    end
  end
  return lost
end

function operations.announce(worker)
  redis.call('ZREMRANGEBYSCORE', workers, 0, now - lease)
  return redis.call('ZADD', workers, now, worker)
end

function operations.workers() return redis.call('ZRANGEBYSCORE', workers, now - lease, '+inf') end

function operations.figures()
  local busy = redis.call('SCARD', running)
  return {
    'queued', redis.call('ZCARD', seen) - busy,
    'running', busy,
    'bytes', redis.call('HGET', usage, 'bytes') or 0,
    'workers', #operations.workers(),
    unpack(redis.call('HGETALL', totals)),
  }
end

return operations[operation](unpack(arguments))
