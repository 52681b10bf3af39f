-- The write fails on a server that answers but is read-only or out of memory.
redis.call('SET', KEYS[1], '1', 'PX', 10000)
return now
