//! The computer's `write` and `edit`.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use bothy::domain::Secrets;
use bothy::tools::Computer;
use futures_util::future::join_all;
use serde_json::{Value, json};

use super::{Disk, SECRET, ok, refused};

fn edit(old: &str, new: &str) -> Value {
    json!({ "path": "a", "old": old, "new": new })
}

#[tokio::test]
async fn write_makes_folders_keeps_the_mode_and_respects_a_read_only_file() {
    let disk = Disk::new(&[("run", "old"), ("fixed", "old")]);
    fs::set_permissions(disk.root.join("run"), Permissions::from_mode(0o750)).unwrap();
    fs::set_permissions(disk.root.join("fixed"), Permissions::from_mode(0o444)).unwrap();
    disk.link("link", "run");
    let (computer, write) = (disk.computer(), |path| json!({ "path": path, "content": "new" }));
    ok(&computer, "write", write("a/b/c")).await;
    ok(&computer, "write", write("link")).await;
    refused(&computer, "write", write("fixed"), "read-only").await;
    refused(&computer, "write", write("a/b"), "is a folder").await;
    assert_eq!([disk.get("a/b/c"), disk.get("run"), disk.get("fixed")], ["new", "new", "old"]);
    assert_eq!(disk.root.join("run").metadata().unwrap().permissions().mode() & 0o777, 0o750);
    assert_eq!(fs::read_dir(&disk.root).unwrap().count(), 4);
}

#[tokio::test]
async fn edit_needs_exactly_one_match_unless_all_are_meant() {
    let disk = Disk::new(&[("a", "x x y aaa")]);
    let computer = disk.computer();
    refused(&computer, "edit", edit("x", "z"), "2 times").await;
    refused(&computer, "edit", edit("aa", "z"), "2 times").await;
    refused(&computer, "edit", edit("q", "z"), "does not contain").await;
    refused(&computer, "edit", edit("", "z"), "empty").await;
    ok(&computer, "edit", edit("y", "$1")).await;
    ok(&computer, "edit", json!({ "path": "a", "old": "x", "new": "z", "all": true })).await;
    assert_eq!(disk.get("a"), "z z $1 aaa");
}

#[tokio::test]
async fn edit_keeps_a_bom_and_crlf() {
    let disk = Disk::new(&[("a", "\u{feff}one\r\ntwo\r\n")]);
    ok(&disk.computer(), "edit", edit("one\ntwo", "1\n2")).await;
    ok(&disk.computer(), "edit", edit("2\r\n", "2\r\n3\n")).await;
    assert_eq!(disk.get("a"), "\u{feff}1\r\n2\r\n3\r\n");
}

#[tokio::test]
async fn an_edit_cannot_blow_a_file_up() {
    let disk = Disk::new(&[("a", &"x".repeat(1 << 20))]);
    let args = json!({ "path": "a", "old": "x", "new": "y".repeat(1 << 20), "all": true });
    refused(&disk.computer(), "edit", args, "would be larger").await;
}

#[tokio::test]
async fn concurrent_edits_by_several_computers_lose_nothing() {
    let lines = |mark: &str| (0..32).map(|n| format!("<{n}{mark}>\n")).collect::<String>();
    let disk = Disk::new(&[("a", &lines(""))]);
    let one =
        async |n| ok(&disk.computer(), "edit", edit(&format!("<{n}>"), &format!("<{n}!>"))).await;
    join_all((0..32).map(one)).await;
    assert_eq!(disk.get("a"), lines("!"));
}

#[tokio::test]
async fn a_secret_can_be_neither_guessed_at_nor_replaced_by_its_mask() {
    let disk = Disk::new(&[("a", &format!("port=1\nkey={SECRET}\nend\n"))]);
    let computer = disk.computer();
    let right = refused(&computer, "edit", edit("key=sk-0", "x"), "hold a secret").await;
    assert_eq!(right, refused(&computer, "edit", edit("key=sk-9", "x"), "").await);
    refused(&computer, "edit", edit("key=[secret]", "k=[secret]"), "hold a secret").await;
    let seen = ok(&computer, "read", json!({ "path": "a" })).await;
    refused(&computer, "write", json!({ "path": "a", "content": seen }), "holds a secret").await;

    // The secret has a 1 in it too, which must not count as a second match.
    ok(&computer, "edit", edit("1", "2")).await;
    assert_eq!(disk.get("a"), format!("port=2\nkey={SECRET}\nend\n"));
    ok(&computer, "write", json!({ "path": "copy", "content": seen })).await;
}

#[tokio::test]
async fn a_file_with_a_secret_of_several_lines_is_not_edited() {
    let disk = Disk::new(&[("a", "first\nsecond\n")]);
    let secrets = Secrets::new(["first\nsecond"]);
    let computer = Computer::new(disk.root.clone(), false, &Default::default(), &[], secrets);
    refused(&computer.unwrap(), "edit", edit("first", "x"), "several lines").await;
}
