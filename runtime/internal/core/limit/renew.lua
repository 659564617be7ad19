-- Extends leases.
-- ARGV: a lease's id for each key, the TTL in milliseconds, and 1 to add missing leases.
local ttl, restore = ARGV[#KEYS + 1], ARGV[#KEYS + 2] == '1'
local time = redis.call('TIME')
local expires = time[1] * 1000 + math.floor(time[2] / 1000) + ttl
for i, key in ipairs(KEYS) do
  if restore or redis.call('ZSCORE', key, ARGV[i]) then
    redis.call('ZADD', key, expires, ARGV[i])
    redis.call('PEXPIRE', key, ttl)
  end
end
return {}
