-- Changes claims in order. For each key, ARGV holds the kind of change, the
-- owner's value, and the time at which the key is to expire.
for i, key in ipairs(KEYS) do
  local kind, value, expiry = ARGV[3 * i - 2], ARGV[3 * i - 1], ARGV[3 * i]
  local left = tonumber(expiry) - now
  if kind == 'restore' then
    if left > 0 then
      redis.call('SET', key, value, 'NX', 'PXAT', expiry)
    end
  elseif redis.pcall('GET', key) == value then
    if kind == 'release' then
      redis.call('DEL', key)
    elseif redis.call('PTTL', key) < left then
      redis.call('PEXPIREAT', key, expiry)
    end
  end
end
return 0
