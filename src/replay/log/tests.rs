use serde_json::{Value, json};

use super::*;
use crate::replay::{Conversation, Reason, Usage};

fn read(lines: &[Value]) -> Log {
    Log::read(lines.iter().map(|line| format!("{line}\n")).collect::<String>().as_bytes())
}

/// The history of each step, with every item reduced to its texts and the names of its calls.
fn histories(conversation: &Conversation) -> Vec<String> {
    let words = |json: &str| {
        let item: Value = json.parse().unwrap();
        let parts = item["content"].as_array().cloned().unwrap_or(vec![item]);
        let word = |part: &Value| {
            ["text", "name", "content", "output"].iter().find_map(|key| Some(part[key].as_str()?.to_owned()))
        };
        parts.iter().filter_map(word).collect::<Vec<_>>().join("+")
    };
    let history = |last| {
        let mut items: Vec<_> = conversation.back_from(last).map(|(_, item)| words(&item.json)).collect();
        items.reverse();
        items.join(" | ")
    };
    conversation.steps.iter().map(|step| history(step.last_item)).collect()
}

fn reasons(log: &Log) -> Vec<(Reason, u64, Option<u64>)> {
    log.skipped.iter().map(|skipped| (skipped.reason.clone(), skipped.count, skipped.first_line)).collect()
}

fn with(mut line: Value, key: &str, value: impl Into<Value>) -> Value {
    line[key] = value.into();
    line
}

mod claude_code {
    use super::*;

    fn line(kind: &str, uuid: &str, parent: &str) -> Value {
        let parent = if parent.is_empty() { Value::Null } else { parent.into() };
        json!({"type": kind, "uuid": uuid, "parentUuid": parent, "cwd": "/home/a/harbour"})
    }

    fn user(uuid: &str, parent: &str, content: impl Into<Value>) -> Value {
        with(line("user", uuid, parent), "message", json!({"role": "user", "content": content.into()}))
    }

    fn result(uuid: &str, parent: &str, text: &str) -> Value {
        user(uuid, parent, json!([{"type": "tool_result", "tool_use_id": "t", "content": text}]))
    }

    fn answer(uuid: &str, parent: &str, id: &str, input: u64, block: Value) -> Value {
        let usage = json!({"input_tokens": input, "output_tokens": 1});
        let message = json!({"id": id, "model": "claude-opus-4-6", "content": [block], "usage": usage});
        with(line("assistant", uuid, parent), "message", message)
    }

    fn says(uuid: &str, parent: &str, input: u64, text: &str) -> Value {
        answer(uuid, parent, uuid, input, json!({"type": "text", "text": text}))
    }

    fn call(name: &str) -> Value {
        json!({"type": "tool_use", "id": "t", "name": name, "input": {}})
    }

    #[test]
    fn an_answer_over_several_lines_is_one_request_with_its_results_after_it() {
        let mut last_block = answer("a3", "r1", "m1", 100, call("Glob"));
        last_block["message"]["usage"]["output_tokens"] = 70.into();
        let log = read(&[
            user("u1", "", "go"),
            answer("a1", "u1", "m1", 100, call("Read")),
            answer("a2", "a1", "m1", 100, call("Grep")),
            result("r1", "a1", "one"),
            last_block,
            line("progress", "p1", "a3"),
            user("s1", "p1", "skill"),
            result("r2", "a2", "two"),
            says("a4", "r2", 200, "done"),
        ]);
        let conversation = &log.conversations[0];
        assert_eq!(histories(conversation), ["go", "go | Read+Grep+Glob | one+two+skill"]);
        assert_eq!(conversation.steps[0].usage, Usage { input: 100, output: 70, ..Usage::default() });
        assert_eq!(reasons(&log), []);
    }

    #[test]
    fn input_is_the_sum_of_what_was_read_written_and_neither() {
        let mut line = says("a1", "u1", 0, "ok");
        line["message"]["usage"] = json!({
            "input_tokens": 3, "cache_read_input_tokens": 900, "cache_creation_input_tokens": 50,
            "cache_creation": {"ephemeral_1h_input_tokens": 50}, "output_tokens": 8,
        });
        let log = read(&[user("u1", "", "go"), line]);
        let usage = Usage { input: 953, cached: 900, output: 8, long_cache: true };
        assert_eq!(log.conversations[0].steps[0].usage, usage);
    }

    #[test]
    fn a_rewind_leaves_out_the_abandoned_branch_and_a_lost_parent_is_no_rewind() {
        let log = read(&[
            user("u1", "", "a"),
            says("a1", "u1", 10, "A"),
            user("u2", "a1", "b"),
            says("a2", "u2", 20, "B"),
            user("u3", "a1", "c"),
            says("a3", "u3", 21, "C"),
            user("u4", "never logged", "d"),
            says("a4", "u4", 30, "D"),
            user("u5", "", "e"),
            says("a5", "u5", 10, "E"),
        ]);
        assert_eq!(
            histories(&log.conversations[0]),
            ["a", "a | A | b", "a | A | c", "a | A | c | C | d", "e"]
        );
    }

    #[test]
    fn the_clients_compaction_is_marked_and_its_summary_left_out() {
        let log = read(&[
            user("u1", "", "a"),
            says("a1", "u1", 900, "A"),
            with(line("system", "c1", ""), "subtype", "compact_boundary"),
            with(user("u2", "c1", "summary"), "isCompactSummary", true),
            user("u3", "u2", "b"),
            says("a2", "u3", 100, "B"),
        ]);
        let conversation = &log.conversations[0];
        assert_eq!(histories(conversation), ["a", "a | A | b"]);
        let marks: Vec<_> = conversation.items.iter().map(|item| item.is_last_compacted).collect();
        assert_eq!(marks, [false, false, true, false]);
    }

    #[test]
    fn made_up_answers_are_no_requests_and_errors_are_not_sent() {
        let log = read(&[
            user("u1", "", "a"),
            says("a1", "u1", 0, "No response requested."),
            user("u2", "a1", "b"),
            with(says("e1", "u2", 0, "Prompt is too long"), "isApiErrorMessage", true),
            with(
                line("attachment", "q1", "e1"),
                "attachment",
                json!({"type": "queued_command", "prompt": "c"}),
            ),
            says("a2", "q1", 50, "B"),
        ]);
        assert_eq!(histories(&log.conversations[0]), ["a | No response requested. | b+c"]);
        assert!(log.conversations[0].overflowed);
    }

    #[test]
    fn subagents_in_their_parents_log_are_conversations_of_their_own() {
        let side = |line| with(line, "isSidechain", true);
        let log = read(&[
            user("u1", "", "main"),
            answer("a1", "u1", "m1", 10, call("Task")),
            side(user("s1", "", "left")),
            side(user("s2", "", "right")),
            side(says("s3", "s1", 11, "L")),
            side(says("s4", "s2", 12, "R")),
            result("r1", "a1", "reports"),
            says("a2", "r1", 20, "done"),
        ]);
        let all: Vec<_> =
            log.conversations.iter().map(|one| (one.is_subagent, histories(one).join(", "))).collect();
        let expected = [(false, "main, main | Task | reports"), (true, "left"), (true, "right")];
        assert_eq!(all, expected.map(|(is_subagent, text)| (is_subagent, text.to_owned())));
    }

    #[test]
    fn repeated_lines_count_once_and_redacted_ids_merge_nothing() {
        let at = |line, second: u8| with(line, "timestamp", format!("2026-03-01T10:00:0{second}.000Z"));
        let first = at(says("REDACTED", "REDACTED", 10, "A"), 2);
        let log = read(&[
            at(user("REDACTED", "", "a"), 1),
            first.clone(),
            first,
            at(user("REDACTED", "REDACTED", "b"), 3),
            at(says("REDACTED", "REDACTED", 20, "B"), 4),
        ]);
        assert_eq!(histories(&log.conversations[0]), ["a", "a | A | b"]);
        assert_eq!(reasons(&log), [(Reason::RepeatedLine, 1, Some(3))]);
    }

    #[test]
    fn the_title_is_the_clients_or_else_what_the_user_first_wrote() {
        let mut lines = vec![
            user("u1", "", "<command-name>/clear</command-name>"),
            user("u2", "u1", "Implement the following plan:\n\n# Dredge  the\nchannel"),
            says("a1", "u2", 10, "A"),
        ];
        assert_eq!(read(&lines).conversations[0].title, "Dredge the channel");
        lines.push(json!({"type": "custom-title", "customTitle": "Dredging"}));
        assert_eq!(read(&lines).conversations[0].title, "Dredging");
    }

    #[test]
    fn bad_lines_are_reported_and_the_rest_is_read() {
        let prompt = user("u1", "", "LONE").to_string().replace("LONE", r"\ud83d");
        let unknown = line("novelty", "n1", "a1");
        let absurd = says("a9", "n1", u64::MAX, "X");
        let glued = format!("{}{}", user("u2", "n1", "b"), says("a2", "u2", 20, "B"));
        let answer = says("a1", "u1", 10, "A");
        let text = format!("{prompt}\r\n\n{answer}\n{unknown}\n{{oops\n{absurd}\n{glued}\n{{\"type\":\"us");
        let log = Log::read(text.as_bytes());
        assert_eq!(histories(&log.conversations[0]), ["\u{fffd}", "\u{fffd} | A | b"]);
        let expected = [
            (Reason::MalformedLine, 2, Some(5)),
            (Reason::UnknownLine("novelty".to_owned()), 1, Some(4)),
            (Reason::UnfinishedLine, 1, Some(8)),
        ];
        assert_eq!(reasons(&log), expected);
    }

    #[test]
    fn a_time_that_cannot_be_read_is_reported_and_its_line_is_kept() {
        let log = read(&[
            with(user("u1", "", "a"), "timestamp", "1970-01-01T00:01:00Z"),
            with(says("a1", "u1", 10, "A"), "timestamp", "1 March"),
        ]);
        assert_eq!(log.conversations[0].steps[0].time.as_secs(), 60);
        assert_eq!(reasons(&log), [(Reason::UnreadableTime, 1, Some(2))]);
    }

    #[test]
    fn a_file_with_nothing_to_replay_says_why() {
        assert_eq!(reasons(&Log::read(b"name,depth\nDover,9\n")), [(Reason::NotALog, 1, None)]);
        assert_eq!(reasons(&Log::read(b"")), [(Reason::NoRequests, 1, None)]);
        assert_eq!(reasons(&read(&[user("u1", "", "hello")])), [(Reason::NoRequests, 1, None)]);
    }
}

mod codex {
    use super::*;

    fn line(kind: &str, payload: Value) -> Value {
        json!({"type": kind, "payload": payload})
    }

    fn message(role: &str, text: &str) -> Value {
        line("response_item", json!({"type": "message", "role": role, "content": [{"text": text}]}))
    }

    fn event(kind: &str) -> Value {
        line("event_msg", json!({"type": kind, "num_turns": 1}))
    }

    fn usage(input: u64, total: u64) -> Value {
        let last = json!({"input_tokens": input, "cached_input_tokens": 4, "output_tokens": 2});
        let info = json!({"last_token_usage": last, "total_token_usage": {"input_tokens": total}});
        line("event_msg", json!({"type": "token_count", "info": info}))
    }

    #[test]
    fn only_a_new_total_is_a_request_whether_it_comes_before_or_after_the_results() {
        let call = line("response_item", json!({"type": "function_call", "name": "exec"}));
        let output = line("response_item", json!({"type": "function_call_output", "output": "out"}));
        let log = read(&[
            line("turn_context", json!({"model": "gpt-5.5"})),
            message("user", "go"),
            event("token_count"),
            call.clone(),
            output.clone(),
            usage(10, 10),
            call,
            usage(10, 10),
            usage(20, 30),
            output,
            message("assistant", "done"),
            usage(30, 60),
            usage(30, 60),
        ]);
        let conversation = &log.conversations[0];
        assert_eq!(histories(conversation), ["go", "go | exec | out", "go | exec | out | exec | out"]);
        let step = &conversation.steps[1];
        assert_eq!(step.model, "gpt-5.5");
        assert_eq!(step.usage, Usage { input: 20, cached: 4, output: 2, long_cache: false });
    }

    #[test]
    fn an_interrupted_answer_stays_in_the_history_and_a_rolled_back_turn_does_not() {
        let log = read(&[
            event("task_started"),
            message("user", "a"),
            message("assistant", "half"),
            event("task_started"),
            message("user", "b"),
            message("assistant", "B"),
            usage(10, 10),
            event("thread_rolled_back"),
            event("task_started"),
            message("user", "c"),
            message("assistant", "C"),
            usage(10, 20),
        ]);
        assert_eq!(histories(&log.conversations[0]), ["a | half | b", "a | half | c"]);
    }

    #[test]
    fn the_clients_compaction_is_marked_and_keeps_the_history() {
        let log = read(&[
            message("user", "a"),
            message("assistant", "A"),
            usage(900, 900),
            line("compacted", json!({"replacement_history": []})),
            usage(0, 900),
            message("user", "b"),
            message("assistant", "B"),
            usage(50, 950),
        ]);
        let conversation = &log.conversations[0];
        assert_eq!(histories(conversation), ["a", "a | A | b"]);
        let marks: Vec<_> = conversation.items.iter().map(|item| item.is_last_compacted).collect();
        assert_eq!(marks, [false, true, false, false]);
    }
}
