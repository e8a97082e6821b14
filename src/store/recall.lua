-- Finds each kind's record at the last place that holds one, in either version of the format.
-- KEYS: each place's key, each place's version 1 key, and each band's index.
-- ARGV: the idle time in ms, and the `Plan` of recall.rs. Returns its `Reply`.
local plan = cjson.decode(ARGV[2])
local places = #plan.positions

-- Returns the finds, and the last position that has a key. Later searches look only for something better.
local function search(offset, is_ours)
  local finds, latest = {}, 0
  for place = places, 1, -1 do
    local key = KEYS[offset + place]
    if holds(key, "hash", is_ours) then
      latest = math.max(latest, plan.positions[place])
      for number, query in ipairs(plan.queries) do
        local revision = query.first <= place and place <= query.last and revision_of(key, query.kind, is_ours)
        if revision then
          local is_news = place > query.first or revision > query.known
          local record = is_news and (redis.call("HGET", key, query.kind) or "")
          finds[#finds + 1] = { number - 1, place - 1, revision, record }
          if is_news then query.first, query.known = place, revision end
          if is_ours then redis.call("PEXPIRE", key, ARGV[1]) end
        end
      end
    end
  end
  return finds, latest
end

local finds, latest = search(0, true)

-- What the indexes list for each kind, from the best record so far to the end of the history.
local listed = {}
for band, start in ipairs(plan.bands) do
  local index = KEYS[2 * places + band]
  if holds(index, "zset", true) then
    redis.call("PEXPIRE", index, ARGV[1])
    for number, query in ipairs(plan.queries) do
      local best = query.known >= 0 and plan.positions[query.first] or 1
      if query.chained and best < (plan.bands[band + 1] or math.huge) then
        local from, to = "[" .. entry(query.kind, math.max(best, start)), "[" .. entry(query.kind, plan.length)
        for _, found in ipairs(redis.call("ZREVRANGEBYLEX", index, to, from, "LIMIT", 0, plan.most)) do
          listed[#listed + 1] = { number - 1, tonumber(found:match(":(%d%d%d%d%d%d%d%d%d)$")) or 0 }
        end
      end
    end
  end
end

local old_finds, old_latest = search(places, false)
return { finds, latest, listed, old_finds, old_latest, bad_keys, bad_records }
