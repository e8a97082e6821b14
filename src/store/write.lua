-- Writes each record that is later than the one stored.
-- ARGV: the idle time in ms; then for each record its kind, revision, JSON and position, or 0 for none.
-- KEYS: for each record its key, and then its index if it has a position.
local next_key = 1
for at = 2, #ARGV, 4 do
  local kind, revision, record, position = unpack(ARGV, at, at + 3)
  local key, index = KEYS[next_key], position ~= "0" and KEYS[next_key + 1]
  next_key = next_key + (index and 2 or 1)
  if tonumber(revision) > (holds(key, "hash", true) and revision_of(key, kind, true) or -1) then
    redis.call("HSET", key, kind, record, kind .. ":revision", revision)
    redis.call("PEXPIRE", key, ARGV[1])
  end
  if index then
    holds(index, "zset", true)
    redis.call("ZADD", index, 0, entry(kind, position))
    redis.call("PEXPIRE", index, ARGV[1])
  end
end
return { bad_keys, bad_records }
