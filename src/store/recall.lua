-- Finds, for each kind of record, the last of KEYS that holds one.
-- ARGV: the idle time in ms; then for each kind its name, the last and the first index in KEYS
-- to look at, and the revision that the caller already has at that first index.
-- Returns for each find the kind's number, the index, the revision, and the record if it is news.
local queries, found = {}, {}
for at = 2, #ARGV, 4 do
  queries[#queries + 1] = {
    number = #queries, kind = ARGV[at], stamp = ARGV[at] .. ":revision",
    last = tonumber(ARGV[at + 1]), first = tonumber(ARGV[at + 2]), known = tonumber(ARGV[at + 3]),
  }
end
for index = #KEYS, 1, -1 do
  if redis.call("EXISTS", KEYS[index]) == 1 then
    for _, query in ipairs(queries) do
      local wanted = query.first <= index and index <= query.last
      local revision = wanted and redis.call("HGET", KEYS[index], query.stamp)
      if revision then
        local news = index > query.first or tonumber(revision) > query.known
        local record = news and redis.call("HGET", KEYS[index], query.kind) or ""
        found[#found + 1] = { query.number, index, revision, record }
        query.last = 0
        redis.call("PEXPIRE", KEYS[index], ARGV[1])
      end
    end
  end
end
return found
