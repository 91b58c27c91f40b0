//! Images and PDFs: on the wire, and in the store.

use crate::support::*;

const PNG_64: &str = "iVBORw0KGgpwaXhlbHM=";
const PDF_64: &str = "JVBERi0xLjcKcGFnZQo=";

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("shot.png", PNG);
    sandbox.write("spec.pdf", PDF);
    sandbox
}

fn stored(sandbox: &Sandbox, folder: &str) -> Vec<std::path::PathBuf> {
    let files = Sandbox::files(&sandbox.store().join(folder)).into_keys();
    files.filter(|path| !path.ends_with(".gitattributes")).collect()
}

#[test]
fn every_wire_carries_what_is_attached_and_what_a_tool_returns() {
    let shapes = [
        ["image_url", "file_data"],
        ["input_image", "input_file"],
        ["\"image\"", "\"document\""],
        ["inlineData", "application/pdf"],
        ["\"images\"", "spec.pdf is a PDF that you cannot be shown"],
    ];
    for (api, shape) in APIS.into_iter().zip(shapes) {
        let (sandbox, seat) = (project(), format!("my-{api}"));
        sandbox.configure_every_api();
        let mut attached =
            sandbox.spawn(&["ask", "See?", "--agents", &seat, "--files", "shot.png", "spec.pdf"]);
        assert_eq!(
            attached.expect_exit(0).stderr().contains("could not be shown spec.pdf"),
            api == "ollama"
        );
        sandbox.model.script([Act::Call(
            ["shot.png", "spec.pdf"].map(|path| ("read_file", json!({"path": path}))).into(),
        )]);
        sandbox.ask_with(&seat, "read");
        for sent in [0, 2].map(|index| sandbox.model.received()[index].body.to_string()) {
            assert_has(&sent, &[PNG_64, shape[0], shape[1]]);
            assert_eq!(sent.contains(PDF_64), api != "ollama");
        }
        assert_eq!(stored(&sandbox, "media").len(), 2);
        assert_lacks(
            &Sandbox::files(&sandbox.store().join("sessions")).into_values().collect::<String>(),
            &[PNG_64],
        );
    }
}

#[test]
fn a_seat_that_cannot_see_is_told_and_so_is_the_user() {
    let sandbox = project();
    sandbox.install("claude");
    sandbox.model.rule(|request| {
        request
            .body
            .to_string()
            .contains(PNG_64)
            .then(|| Act::fail(400, "unknown variant `image_url`, expected `text`"))
    });
    let mut run = sandbox.spawn(&[
        "discuss",
        "See?",
        "--agents",
        "cfo@openai,skeptic@claude",
        "--files",
        "*.p*",
    ]);
    assert_has(
        &run.expect_exit(0).stderr(),
        &["cfo: openai", "could not be shown shot.png, and", "skeptic: claude"],
    );
    assert_has(
        &sandbox.model.latest().body.to_string(),
        &["shot.png is an image that you cannot be shown", PDF_64],
    );
    sandbox.model.rule(|_| None);
    let mut blind =
        sandbox.spawn(&["ask", "See?", "--agents", "ollama:blind", "--files", "shot.png"]);
    assert_has(&blind.expect_exit(0).stderr(), &["could not be shown shot.png"]);
}

#[test]
fn one_that_comes_with_a_message_stays_in_the_history() {
    let sandbox = project();
    let mut client = sandbox.serve();
    let id = client.meet(json!({"provider": "openai"}));
    client.text("say", json!({"meeting_id": id, "message": "Look.", "files": "shot.png"}));
    std::fs::remove_file(sandbox.project.join("shot.png")).unwrap();
    client.text("say", json!({"meeting_id": id, "message": "And?"}));
    let sent = sandbox.model.received();
    assert_has(&sent[1].body["messages"][3].to_string(), &[PNG_64]);
    assert_eq!(sent[2].body["messages"][3], sent[1].body["messages"][3]);
    assert_has(
        &client.error("say", json!({"meeting_id": id, "message": "?", "files": "spec.pdf:1-2"})),
        &["has no lines"],
    );
}

#[test]
fn verify_fork_share_export_and_rm_know_of_them() {
    let sandbox = project();
    let id = sandbox.discuss("See?", &["--files", "shot.png", "--scope", "personal"]);
    let fork = string(&sandbox.run_json(&["fork", &id])["sessionId"]);
    let counts = || ["personal/media", "media"].map(|folder| stored(&sandbox, folder).len());
    assert_eq!(counts(), [1, 0]);
    sandbox.run(&["share", &id]);
    assert_eq!(counts(), [1, 1]);
    sandbox.run(&["share", &fork]);
    assert_eq!(counts(), [0, 1]);
    assert_has(
        &sandbox.run(&["export", &id, "--format", "html"]),
        &[&format!("src=\"data:image/png;base64,{PNG_64}")],
    );
    assert_has(&sandbox.run_json(&["export", &id])["media"].to_string(), &[PNG_64]);
    sandbox.run(&["rm", &id, "--yes"]);
    sandbox.run(&["verify"]);

    sandbox.write(&stored(&sandbox, "media")[0], "Something else");
    let mut verify = sandbox.spawn(&["verify"]);
    assert_has(&verify.expect_exit(1).stdout(), &["shot.png", "missing or changed"]);
    assert_has(
        &sandbox.spawn(&["continue", &fork]).expect_exit(0).stderr(),
        &["could not be shown shot.png"],
    );
    sandbox.run(&["rm", &fork, "--yes"]);
    assert_eq!(counts(), [0, 0]);
}

#[test]
fn they_survive_a_clone_that_changes_line_ends_and_follow_a_fork_to_its_worktree() {
    let mut sandbox = project();
    sandbox.git(&["init"]);
    sandbox.commit_all();
    sandbox.git(&["worktree", "add", "../linked"]);
    let id = sandbox.discuss("See?", &["--files", "spec.pdf"]);
    sandbox.commit_all();
    sandbox.git(&["clone", "-c", "core.autocrlf=true", ".", "../clone"]);
    sandbox.project = sandbox.root.join("clone");
    sandbox.run(&["verify"]);
    sandbox.project = sandbox.root.join("linked");
    sandbox.run(&["fork", &id]);
    assert_eq!(stored(&sandbox, "media").len(), 1);
}

#[test]
fn another_servers_picture_reaches_the_seat_and_the_store() {
    let sandbox = crate::foreign_tools::desk("");
    sandbox.results_of("desk", vec![("desk__photo", json!({}))]);
    assert_has(&sandbox.model.latest().body.to_string(), &[PNG_64]);
    assert_eq!(std::fs::read(&stored(&sandbox, "media")[0]).unwrap(), PNG);
}

#[test]
fn one_that_is_refused_changes_nothing_earlier_in_its_turn() {
    let sandbox = project();
    sandbox.write("huge.png", [PNG, b"!!!!"].concat());
    let read = |path| Act::call("read_file", json!({"path": path}));
    let refusal =
        Act::fail(400, "messages.4.content.0.image.source.base64: image exceeds 5 MB maximum");
    sandbox.model.script([read("shot.png"), read("huge.png"), refusal, read("absent")]);
    let id = sandbox.ask_with("anthropic", "read");
    let images = sandbox
        .model
        .received()
        .into_iter()
        .map(|it| it.body.to_string().matches("image/png").count());
    assert_eq!(Vec::from_iter(images), [0, 1, 2, 1, 1]);
    assert_has(&sandbox.transcript(&id), &["could not be shown huge.png"]);
}
