//! The computer's `list`, `read` and `search`.

use bothy::domain::Part;
use serde_json::{Value, json};

use super::{Disk, SECRET, call, ok, refused};

/// Every page of a result, without the lines that lead from one to the next.
async fn pages(disk: &Disk, tool: &str, mut args: Value) -> Vec<String> {
    let mut pages = Vec::new();
    loop {
        let text = ok(&disk.computer(), tool, args.clone()).await;
        assert!(text.len() < 90_000);
        let (page, more) = text.rsplit_once("[more: offset=").unwrap_or((&text, ""));
        pages.push(page.to_owned());
        let Some(offset) = more.strip_suffix(']') else { return pages };
        args["offset"] = offset.parse().unwrap();
    }
}

#[tokio::test]
async fn a_listing_is_sorted_by_path_and_gives_sizes() {
    let disk = Disk::new(&[("a/z", "123"), ("a.txt", "1"), ("a0", ""), ("a-b/c", "12")]);
    disk.link("b", "a");
    disk.link("c", "a/z");
    let list = async |args| ok(&disk.computer(), "list", args).await;
    assert_eq!(list(json!({})).await, "a-b/\na.txt\t1\na/\na0\t0\nb/\nc\t3\n");
    let all = "a-b/\na-b/c\t2\na.txt\t1\na/\na/z\t3\na0\t0\nb/\nc\t3\n";
    assert_eq!(list(json!({ "recursive": true })).await, all);
    assert_eq!(list(json!({ "path": "./a/" })).await, "a/z\t3\n");
    refused(&disk.computer(), "list", json!({ "path": "none" }), "does not exist").await;
}

#[tokio::test]
async fn a_name_cannot_forge_a_line() {
    let disk = Disk::new(&[("a\t1\nforged", "x")]);
    assert_eq!(ok(&disk.computer(), "list", json!({})).await, "\"a\\t1\\nforged\"\t1\n");
    let found = ok(&disk.computer(), "search", json!({ "pattern": "x" })).await;
    assert_eq!(found, "\"a\\t1\\nforged\":1:x\n");
}

#[tokio::test]
async fn a_walk_honours_each_gitignore_and_a_plain_listing_does_not() {
    let files = ["a.log", ".cache/x", "src/b.log", "src/keep.log", "src/gen/c", "src/sub/gen"];
    let disk = Disk::new(&files.map(|path| (path, "hit")));
    disk.put(".gitignore", "*.log\n/.cache/\n");
    disk.put("src/.gitignore", "!keep.log\n/gen\n");
    let computer = disk.computer();
    for path in [".", "src"] {
        let found = ok(&computer, "search", json!({ "pattern": "hit", "path": path })).await;
        assert_eq!(found, "src/keep.log:1:hit\nsrc/sub/gen:1:hit\n");
    }
    assert!(!ok(&computer, "list", json!({ "recursive": true })).await.contains("a.log"));
    assert!(ok(&computer, "list", json!({})).await.contains("a.log"));
}

#[tokio::test]
async fn pages_add_up_to_the_whole() {
    let disk = Disk::new(&[]);
    let names: Vec<_> = (0..1000).map(|n| format!("many/{n:0200}")).collect();
    names.iter().for_each(|name| disk.put(name, ""));
    let listed = pages(&disk, "list", json!({ "path": "many" })).await;
    assert_eq!(listed.len(), 3);
    assert_eq!(listed.concat(), names.join("\t0\n") + "\t0\n");

    let text: String = (0..20_000).map(|n| format!("línea {n}\r\n")).collect();
    disk.put("long", &text);
    assert_eq!(pages(&disk, "read", json!({ "path": "long" })).await.concat(), text);
}

#[tokio::test]
async fn read_gives_the_exact_lines_without_a_bom() {
    let disk = Disk::new(&[("a", "\u{feff}one\r\ntwo\nthree"), ("empty", "")]);
    let read = async |args| ok(&disk.computer(), "read", args).await;
    assert_eq!(read(json!({ "path": "a" })).await, "one\r\ntwo\nthree");
    assert_eq!(read(json!({ "path": "a", "offset": 2, "limit": 1 })).await, "two\n");
    assert_eq!(read(json!({ "path": "empty" })).await, "");
    refused(&disk.computer(), "read", json!({ "path": "a", "offset": 4 }), "only 3 lines").await;
    refused(&disk.computer(), "read", json!({ "offset": 1 }), "missing field `path`").await;
}

#[tokio::test]
async fn a_very_long_line_is_read_in_pieces_that_split_no_secret() {
    let disk = Disk::new(&[("a", &format!("{}{SECRET}end\nnext\n", "x".repeat(88_995)))]);
    let first = ok(&disk.computer(), "read", json!({ "path": "a" })).await;
    let end = "x[secr\n[line 1 goes on: read it with offset=1 skip=89000]\n[more: offset=2]";
    assert!(first.ends_with(end));
    let rest = ok(&disk.computer(), "read", json!({ "path": "a", "skip": 89_000 })).await;
    assert_eq!(rest, "et]end\nnext\n");
}

#[tokio::test]
async fn images_and_pdfs_are_parts_and_other_bytes_are_refused_with_the_cause() {
    let disk = Disk::new(&[("doc", "%PDF-1.7\n"), ("note", "GIFs are fun"), ("bin", "a\0b")]);
    disk.put("pic", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR");
    disk.put("latin", b"caf\xe9");
    disk.put("wrapped", format!("%PDF-1.7\n{SECRET}"));
    std::fs::File::create(disk.root.join("huge")).unwrap().set_len(1 << 30).unwrap();
    let computer = disk.computer();
    let read = async |path| call(&computer, "read", json!({ "path": path })).await.unwrap().parts;
    assert!(matches!(&read("pic").await[0], Part::Image { media_type: t, .. } if t == "image/png"));
    assert!(matches!(&read("doc").await[0], Part::File { name, .. } if name == "doc"));
    assert_eq!(read("note").await, [Part::text("GIFs are fun")]);
    let causes =
        [("bin", "binary"), ("latin", "not UTF-8"), ("wrapped", "secret"), ("huge", "32 MiB")];
    for (path, why) in causes {
        refused(&computer, "read", json!({ "path": path }), why).await;
    }
}

#[tokio::test]
async fn search_filters_by_glob_and_case_and_skips_binaries() {
    let disk = Disk::new(&[("a.md", "x\r\nTodo\r\n"), ("docs/b.txt", "todo"), ("c", "todo\0")]);
    let search = async |args| ok(&disk.computer(), "search", args).await;
    assert_eq!(search(json!({ "pattern": "^todo" })).await, "docs/b.txt:1:todo\n");
    let args = json!({ "pattern": "todo$", "ignore_case": true, "glob": "*.md" });
    assert_eq!(search(args).await, "a.md:2:Todo\n");
    assert_eq!(search(json!({ "pattern": "x", "path": "a.md" })).await, "a.md:1:x\n");
    assert_eq!(search(json!({ "pattern": "x", "glob": "docs/*" })).await, "[no matches]\n");
    refused(&disk.computer(), "search", json!({ "pattern": "(" }), "regular expression").await;
}

#[tokio::test]
async fn search_is_bounded_and_cannot_probe_a_secret() {
    let wide = format!("{0}needle{0}", "é".repeat(50_000));
    let disk = Disk::new(&[("many", &"hay\n".repeat(5000)), ("wide", &wide), ("key", SECRET)]);
    let search =
        async |pattern| ok(&disk.computer(), "search", json!({ "pattern": pattern })).await;
    assert!(search("hay").await.lines().nth(1000).unwrap().starts_with("[more matches"));
    let found = search("needle").await;
    assert!(found.len() < 600 && found.contains("needle"));
    assert_eq!(search("sk-0").await, "[no matches]\n");
}
