-- Counts a request in every bucket or in none. A bucket is stored as the time,
-- in microseconds, when it will be full again.
-- ARGV: the rate a minute and the burst of each key.
-- Returns {}, or {the refusing key's index from 0, milliseconds to wait}.
local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2]
local full = {}
for i, key in ipairs(KEYS) do
  local cost = 60e6 / ARGV[2 * i - 1]
  full[i] = math.max(tonumber(redis.call('GET', key)) or 0, now) + cost
  local wait = full[i] - now - cost * ARGV[2 * i]
  if wait >= 1 then
    return {i - 1, math.ceil(wait / 1000)}
  end
end
for i, key in ipairs(KEYS) do
  redis.call('SET', key, full[i], 'PX', math.floor((full[i] - now) / 1000) + 1)
end
return {}
