//! Where the network cuts a stream makes no difference.

use bothy::config::Api;
use bothy::models::Completion;
use proptest::prelude::*;
use serde_json::json;

use super::rig::*;
use crate::support::seeded;

fn stream(api: Api) -> String {
    let fragment =
        |function| json!({ "tool_calls": [{ "index": 0, "id": "a", "function": function }] });
    match api {
        Api::OpenaiResponses => sse(super::responses::full_reply()),
        Api::Anthropic => sse(super::anthropic::full_reply("tool_use")),
        Api::OpenaiChat => {
            let events = [
                delta(json!({ "reasoning_content": "hm" })),
                delta(json!({ "content": "Så 🌧\n\"ja\"" })),
                delta(fragment(json!({ "name": "look", "arguments": "{\"x\"" }))),
                finish("tool_calls", fragment(json!({ "arguments": ":\"ø\"}" }))),
                json!({ "choices": [], "usage": { "prompt_tokens": 9, "completion_tokens": 2 } }),
            ];
            sse(events) + DONE
        }
    }
}

/// The reply that `stream` gives in HTTP chunks of `sizes`, which the client gets one by one.
fn read(api: Api, stream: &str, sizes: &[usize]) -> Completion {
    let (mut rest, mut body) = (stream.as_bytes(), Vec::new());
    for size in sizes.iter().cycle() {
        let (chunk, after) = rest.split_at(rest.len().min(*size));
        body.extend([format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
        if chunk.is_empty() {
            break;
        }
        rest = after;
    }
    let rig = Rig::new(api, move |_, reply| {
        reply.head(200, &[("transfer-encoding", "chunked")]).write(&body);
    });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(rig.hello()).done()
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn any_split_of_the_bytes_gives_the_same_completion(
        api in prop::sample::select(&APIS[..]),
        line_end in prop::sample::select(&["\n", "\r\n", "\r"][..]),
        sizes in prop::collection::vec(prop_oneof![1..4usize, 1..200usize], 1..20),
        last_event_left_open: bool,
    ) {
        let whole = read(api, &stream(api), &[usize::MAX]);
        prop_assert_eq!(whole.message.calls().len(), 1);
        let varied = format!("\n: comment\n\n{}", stream(api)).replace('\n', line_end);
        let varied = if last_event_left_open { varied.trim_end() } else { &varied };
        prop_assert_eq!(read(api, varied, &sizes), whole);
    }
}
