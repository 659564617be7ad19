-- Gives leases a new term.
-- ARGV: a lease's id for each key, the term in milliseconds, and 1 to add missing leases.
local term, restore = ARGV[#KEYS + 1], ARGV[#KEYS + 2] == '1'
local time = redis.call('TIME')
local lapses = time[1] * 1000 + math.floor(time[2] / 1000) + term
for i, key in ipairs(KEYS) do
  if restore or redis.call('ZSCORE', key, ARGV[i]) then
    redis.call('ZADD', key, lapses, ARGV[i])
    redis.call('PEXPIRE', key, term)
  end
end
return {}
