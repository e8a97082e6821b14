-- Reading keys that may hold anything. An error in a script would look like an outage.
local bad_keys, bad_records = 0, 0

-- Whether the key exists with this type. One of ours with another type is deleted.
local function holds(key, wanted, is_ours)
  local found = redis.call("TYPE", key).ok
  if found ~= wanted and found ~= "none" then
    bad_keys = bad_keys + 1
    if is_ours then redis.call("DEL", key) end
  end
  return found == wanted
end

-- The revision of a hash's record of this kind, or nil. Past 8e15, adding 1 to a number soon has no effect.
local function revision_of(key, kind, is_ours)
  local text = redis.call("HGET", key, kind .. ":revision")
  if not text then return nil end
  if text:match("^%d+$") and tonumber(text) < 8e15 then return tonumber(text) end
  bad_records = bad_records + 1
  if is_ours then redis.call("HDEL", key, kind, kind .. ":revision") end
end

-- A record's entry in an index. Entries sort by kind and then by position.
local function entry(kind, position)
  return string.format("%s:%09d", kind, position)
end
