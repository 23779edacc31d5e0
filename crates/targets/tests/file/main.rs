//! The file target, behind a real gate. The command line's tests cover the other targets.
#![cfg(feature = "file")]
#![allow(clippy::unwrap_used)]

mod formats;
mod generated;

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    time::Duration,
};

use pawl_control::{Adapter, Assessment, Field, Risk, Scalar};
use pawl_gate::{
    Agent, Approval, Claim, Effect, Executor, Finding, Gate, Intent, Observation, Policy, Request,
    Scenario, Status, Target, async_trait,
};
use pawl_store::MemoryStore;
use pawl_targets::FileTarget;
use proptest::{prelude::*, test_runner::RngSeed};
use tempfile::TempDir;
use tokio::sync::Notify;

async fn gate(store: MemoryStore, field: Field, target: impl Executor) -> Gate {
    gate_for("s", store, field, target).await
}

async fn gate_for(scenario: &str, store: MemoryStore, field: Field, target: impl Executor) -> Gate {
    let adapter = Adapter::builder(scenario)
        .field(field.describe("L", "D."))
        .policy(|_| Assessment::allow(Risk::Low, "-"))
        .unwrap();
    let policy =
        Policy::builder().approver("lead", "key").approval(Approval::new().quorum(Risk::Low, 0));
    Gate::builder(store, policy.scenario(Scenario::new(adapter).target(target)).build().unwrap())
        .open()
        .await
        .unwrap()
}

async fn ask(gate: &Gate, value: impl Into<Scalar>) -> Request {
    gate.propose(&Agent::new("bot"), &Intent::change("s", "v", value).because("Why."))
        .await
        .unwrap()
        .unwrap()
}

async fn change_in(folder: &Path, name: &str, field: Field, at: &str, value: Scalar) -> Request {
    let target = FileTarget::new(folder, name).unwrap().field(&field, at).unwrap();
    let gate = gate(MemoryStore::new(), field, target).await;
    gate.dispatch(&ask(&gate, value).await.id).await.unwrap().unwrap()
}

/// The request, and the file's text afterwards.
fn change(
    name: &str,
    text: &str,
    field: Field,
    at: &str,
    value: impl Into<Scalar>,
) -> (Request, String) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(name), text).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let request = runtime.block_on(change_in(folder.path(), name, field, at, value.into()));
    (request, fs::read_to_string(folder.path().join(name)).unwrap())
}

fn sixteen() -> Field {
    Field::integer("v", -99..=99, 16)
}

/// `@` is the value.
const LAYOUTS: [(&str, &str, &str); 8] = [
    ("a.toml", "v", "# café = 16\nv = @ # keep\nw = 16\n"),
    ("a.toml", "a.v", "v = 16\n\n[a]\n  v\t=\t@\n[b]\nv = 16\n"),
    ("a.toml", "a.b.v", "s = '''\nv = 16\n'''\na.b = { w = 1, v = @}\n"),
    ("a.toml", "é.\"x.y\".1.v", "[['é'.\"x.y\"]]\nv = 16\n[['é'.\"x.y\"]]\nv = @\n"),
    ("a.TOML", "v.1", "v = [\n 16, # first\n @,\n]\n"),
    ("a.json", "v", "{\"w\": 1.50, \"big\": 123456789012345678901234567890,\n\t\"v\" : @ }\n"),
    ("a.json", "é.1.v", "\n{\"\\u00e9\": [{\"v\": 16}, {\"s\": \"v\\\": 16\", \"v\":@}]}\n"),
    ("a.json", "0", "[@, 16]\n"),
];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::with_cases(150) })]

    #[test]
    fn only_the_values_bytes_change(layout in prop::sample::select(&LAYOUTS[..]), saved: [bool; 3], new in -99..16_i32, text in "(?s).{1,8}") {
        let ((name, at, layout), [crlf, mark, bare]) = (layout, saved);
        let layout = if bare { layout.trim_end() } else { layout }.replace('\n', if crlf { "\r\n" } else { "\n" });
        let layout = format!("{}{layout}", if mark { "\u{feff}" } else { "" });
        let (request, after) = change(name, &layout.replace('@', "16"), sixteen(), at, new);
        prop_assert_eq!((request.status, after), (Status::Done, layout.replace('@', &new.to_string())));

        // Any text stays one string: the target reads it back before it writes.
        let (request, after) = change(name, &layout.replace('@', "\"\""), Field::text("v", 0..=8, ""), at, text);
        let (before, behind) = layout.split_once('@').unwrap();
        prop_assert!(request.status == Status::Done && after.starts_with(before) && after.ends_with(behind));
    }
}

#[test]
fn a_value_is_found_in_any_spelling_and_keeps_its_type() {
    for old in ["0x10", "+1_6", "0o20", "16.0", "1.6e1"] {
        assert_eq!(change("a.toml", &format!("v = {old}"), sixteen(), "v", 7).1, "v = 7", "{old}");
    }
    assert_eq!(
        change("a.toml", "v = 0.5", Field::number("v", 0.0..=9.0, 0.5), "v", 2).1,
        "v = 2.0"
    );
    let text = || Field::text("v", 0..=9, "a");
    assert_eq!(change("a.toml", "v = 'a'", text(), "v", "b\\c").1, "v = 'b\\c'");
    assert_eq!(change("a.toml", "v = 'a'", text(), "v", "'\nw=\u{7f}").1, "v = \"'\\nw=\\u007f\"");
}

#[test]
fn drift_or_a_file_that_cannot_be_read_writes_nothing_and_says_why() {
    for (name, text, status, why) in [
        ("a.toml", "v = 17", Status::Failed, "holds v = 17, not 16"),
        ("a.toml", "v = \"16\"", Status::Failed, "holds v = \"16\", not 16"),
        ("a.toml", "w = 16", Status::Failed, "no value for v"),
        ("a.toml", "v = 16\nv = 16", Status::Approved, "not valid TOML at line 2"),
        ("a.json", "{\"v\": 16, \"v\": 16}", Status::Approved, "twice"),
        ("a.json", "{\"v\": 16} # note", Status::Approved, "not valid JSON"),
    ] {
        let (request, after) = change(name, text, sixteen(), "v", 7);
        assert_eq!((request.status, request.attempts, after.as_str()), (status, 0, text));
        assert!(request.detail.as_ref().unwrap().contains(why), "{:?}", request.detail);
    }
}

#[tokio::test]
async fn the_mode_and_a_symbolic_link_stay() {
    let folder = tempfile::tempdir().unwrap();
    let (real, link) = (folder.path().join("real"), folder.path().join("link.toml"));
    fs::write(&real, "v = 16").unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o440)).unwrap();
    symlink("real", &link).unwrap();

    assert_eq!(
        change_in(folder.path(), "link.toml", sixteen(), "v", 7.into()).await.status,
        Status::Done
    );
    assert!(link.is_symlink());
    assert_eq!(
        (
            fs::read_to_string(&real).unwrap().as_str(),
            real.metadata().unwrap().permissions().mode() & 0o777
        ),
        ("v = 7", 0o440)
    );
}

/// Holds its first attempt between the claim and the file.
struct Stalling(FileTarget, Arc<[Notify; 2]>);

#[async_trait]
impl Executor for Stalling {
    fn target(&self) -> Target {
        self.0.target().timeout(Duration::from_secs(600))
    }

    async fn dispatch(&self, claim: Claim, effect: &Effect) -> Observation {
        if effect.attempt == 1 {
            self.1[0].notify_one();
            self.1[1].notified().await;
        }
        self.0.dispatch(claim, effect).await
    }

    async fn recover(&self, effect: &Effect) -> Finding {
        self.0.recover(effect).await
    }
}

#[tokio::test]
async fn a_stalled_worker_is_fenced_and_the_effect_recovers_without_a_person() {
    let (folder, signals) = (tempfile::tempdir().unwrap(), Arc::<[Notify; 2]>::default());
    let (path, clock) = (folder.path().join("a.toml"), Arc::new(AtomicI64::new(1_790_000_000_000)));
    fs::write(&path, "v = 16").unwrap();
    let time = clock.clone();
    let file = FileTarget::new(folder.path(), "a.toml").unwrap().field(&sixteen(), "v").unwrap();
    let gate = gate(
        MemoryStore::with_clock(move || time.fetch_add(50, Relaxed)),
        sixteen(),
        Stalling(file, signals.clone()),
    )
    .await;
    let id = ask(&gate, 7).await.id;

    let meanwhile = async {
        signals[0].notified().await;
        clock.fetch_add(31_000, Relaxed);
        let recovered = gate.dispatch(&id).await.unwrap().unwrap();
        assert_eq!(
            (recovered.status, recovered.attempts, fs::read_to_string(&path).unwrap().as_str()),
            (Status::Done, 2, "v = 7")
        );
        // With the old value back, only the fence stands between the first attempt and the file.
        fs::write(&path, "v = 16").unwrap();
        signals[1].notify_one();
    };
    let (late, ()) = tokio::join!(gate.dispatch(&id), meanwhile);
    assert_eq!(
        (late.unwrap().unwrap().status, fs::read_to_string(&path).unwrap().as_str()),
        (Status::Done, "v = 16")
    );
}

/// Loses the outcome of the first attempt, before or after the file is written. A person then acts.
struct Losing {
    file: FileTarget,
    lands: bool,
    person: Box<dyn Fn() + Send + Sync>,
}

#[async_trait]
impl Executor for Losing {
    fn target(&self) -> Target {
        self.file.target()
    }

    async fn dispatch(&self, claim: Claim, effect: &Effect) -> Observation {
        if effect.attempt > 1 {
            return self.file.dispatch(claim, effect).await;
        } else if self.lands {
            assert_eq!(self.file.dispatch(claim, effect).await, Observation::Done(None));
        }
        (self.person)();
        Observation::Unknown("its worker died".into())
    }

    async fn recover(&self, effect: &Effect) -> Finding {
        self.file.recover(effect).await
    }
}

/// Changes 16 to 7 in `file`, and gives the request and the file's text afterwards.
async fn lose(
    file: &Path,
    lands: bool,
    person: impl Fn(&Path) + Send + Sync + 'static,
) -> (Request, String) {
    let name = file.file_name().unwrap().to_str().unwrap();
    let target = FileTarget::new(file.parent().unwrap(), name).unwrap();
    let path = file.to_owned();
    let person = Box::new(move || person(&path));
    let losing = Losing { file: target.field(&sixteen(), "v").unwrap(), lands, person };
    let gate = gate(MemoryStore::new(), sixteen(), losing).await;
    let request = gate.dispatch(&ask(&gate, 7).await.id).await.unwrap().unwrap();
    (request, fs::read_to_string(file).unwrap())
}

/// As editors do it: by a new file of that name.
fn revert(file: &Path) {
    fs::remove_file(file).unwrap();
    fs::write(file, "v = 16").unwrap();
}

fn folder_with(name: &str) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join(name);
    fs::write(&file, "v = 16").unwrap();
    (folder, file)
}

#[track_caller]
fn assert_held((request, text): (Request, String), why: &str) {
    assert_eq!((request.status, request.attempts, text.as_str()), (Status::Unknown, 1, "v = 16"));
    assert!(request.detail.as_ref().unwrap().contains(why), "{:?}", request.detail);
}

#[tokio::test]
async fn a_write_that_landed_and_was_reverted_is_not_made_again() {
    for name in ["a.toml".into(), "a".repeat(239) + ".toml"] {
        let (_folder, file) = folder_with(&name);
        assert_held(lose(&file, true, revert).await, "left its mark");
    }
}

#[tokio::test]
async fn nor_if_the_revert_replaces_a_link() {
    let (_elsewhere, real) = folder_with("real");
    let folder = tempfile::tempdir().unwrap();
    let link = folder.path().join("a.toml");
    symlink(real, &link).unwrap();
    assert_held(lose(&link, true, revert).await, "left its mark");
}

#[tokio::test]
async fn nor_if_another_scenario_writes_the_file_meanwhile() {
    let (_folder, file) = folder_with("a.toml");
    let another_scenario = |file: &Path| {
        fs::write(file, "v = 16\nw = 16").unwrap();
        let target = FileTarget::new(file.parent().unwrap(), "a.toml").unwrap();
        let target = target.field(&sixteen(), "w").unwrap();
        let change = async {
            let gate = gate_for("other", MemoryStore::new(), sixteen(), target).await;
            let intent = Intent::change("other", "v", 1).because("Why.");
            let asked = gate.propose(&Agent::new("bot"), &intent).await.unwrap().unwrap();
            assert_eq!(gate.dispatch(&asked.id).await.unwrap().unwrap().status, Status::Done);
        };
        let runtime = || tokio::runtime::Runtime::new().unwrap();
        std::thread::scope(|scope| drop(scope.spawn(|| runtime().block_on(change))));
        revert(file);
    };
    assert_held(lose(&file, true, another_scenario).await, "left its mark");
}

#[tokio::test]
async fn a_mark_that_cannot_be_read_proves_nothing() {
    for damage in ["", "{}"] {
        let (_folder, file) = folder_with("a.toml");
        let damage = move |file: &Path| {
            fs::write(file.with_file_name(".a.toml.s.pawl-mark"), damage).unwrap();
        };
        assert_held(lose(&file, false, damage).await, ".a.toml.s.pawl-mark");
    }
}

#[tokio::test]
async fn a_lost_attempt_needs_no_person_if_it_shows_or_left_no_mark_and_marks_do_not_pile_up() {
    let (folder, file) = folder_with("a.toml");
    // All but the first find the mark of an earlier effect.
    for (lands, attempts) in [(false, 2), (true, 1), (false, 2)] {
        revert(&file);
        let (request, text) = lose(&file, lands, |_| {}).await;
        assert_eq!((request.status, request.attempts, &*text), (Status::Done, attempts, "v = 7"));
    }
    let mut names =
        Vec::from_iter(fs::read_dir(&folder).unwrap().map(|it| it.unwrap().file_name()));
    names.sort();
    assert_eq!(names, [".a.toml.pawl-lock", ".a.toml.s.pawl-mark", "a.toml"]);
}

#[tokio::test]
async fn with_no_mark_there_is_no_write() {
    let (folder, file) = folder_with("a.toml");
    fs::create_dir(folder.path().join(".a.toml.s.pawl-mark")).unwrap();
    let request = change_in(folder.path(), "a.toml", sixteen(), "v", 7.into()).await;
    assert!(request.detail.unwrap().contains("its mark cannot be written"));
    assert_eq!(fs::read_to_string(file).unwrap(), "v = 16");
}

#[test]
fn a_file_at_its_limit_is_changed_and_none_grows_past_it() {
    let padded = |size: usize| format!("{{\"v\":16}}{}", " ".repeat(size - 8));
    assert_eq!(change("a.json", &padded(16 << 20), sixteen(), "v", 17).0.status, Status::Done);
    for (size, value, why) in
        [(16 << 20, -17, "grow to over 16 MiB"), ((16 << 20) + 1, 7, "is over 16 MiB")]
    {
        let (request, after) = change("a.json", &padded(size), sixteen(), "v", value);
        assert!(request.detail.unwrap().contains(why) && after == padded(size));
    }
}

#[cfg(target_os = "linux")]
mod access {
    use std::os::unix::fs::MetadataExt;

    use rustix::fs::{XattrFlags, getxattr, setxattr};

    use super::*;

    const LIST: &str = "system.posix_acl_access";

    /// The owner and `user` may read, and the group may not.
    fn list_for(user: u32) -> Vec<u8> {
        let mut list = Vec::from(2_u32.to_le_bytes());
        for (tag, rights, id) in [(1, 4, !0), (2, 4, user), (4, 0, !0), (16, 4, !0), (32, 0, !0)] {
            list.extend(u16::to_le_bytes(tag));
            list.extend(u16::to_le_bytes(rights));
            list.extend(id.to_le_bytes());
        }
        list
    }

    fn set(path: &Path, name: &str, value: &[u8]) {
        setxattr(path, name, value, XattrFlags::empty()).unwrap();
    }

    fn get(path: &Path, name: &str) -> Option<Vec<u8>> {
        let mut value = [0; 256];
        getxattr(path, name, &mut value).ok().map(|length| value[..length].into())
    }

    #[tokio::test]
    async fn the_access_list_and_other_attributes_stay_and_the_folder_adds_none() {
        for list in [Some(list_for(4242)), None] {
            let (folder, file) = folder_with("a.toml");
            set(&file, "user.origin", b"by hand");
            set(&file, "user.empty", b"");
            list.iter().for_each(|list| set(&file, LIST, list));
            set(folder.path(), "system.posix_acl_default", &list_for(5353));
            let before = file.metadata().unwrap();

            let request = change_in(folder.path(), "a.toml", sixteen(), "v", 7.into()).await;
            assert_eq!(request.status, Status::Done, "{:?}", request.detail);
            assert_eq!(get(&file, LIST), list);
            assert_eq!(get(&file, "user.origin").unwrap(), b"by hand");
            assert_eq!(get(&file, "user.empty").unwrap(), b"");
            assert_eq!(file.metadata().unwrap().mode(), before.mode());
        }
    }
}
