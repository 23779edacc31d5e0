use proptest::{prelude::*, test_runner::RngSeed};

use super::*;
use crate::http::{parse_url, shown};

/// Arguments are separated by `¦`.
fn arguments(line: &str) -> Vec<String> {
    line.split('¦').map(String::from).collect()
}

fn described(line: &str) -> String {
    masked(&arguments(line))
}

/// `§` is a secret, which may be any word.
const PLACES: &[&str] = &[
    "server¦postgresql://app:§@db.invalid/shop",
    "server¦--db=mongodb+srv://app:§@a.invalid:1,b.invalid:2/shop?appName=a@b",
    "server¦redis://:§@cache.invalid:6379",
    "server¦postgres://app@tenant:§@db.invalid/shop",
    "server¦https://a.invalid/x?page=2&access_token=§&sort=up",
    "server¦https://a.invalid/x?apiKey=§#top",
    "server¦jdbc:sqlserver://db.invalid:1433;user=a@b;password=§;encrypt=true",
    "server¦jdbc:oracle:thin:app/§@db.invalid:1521/shop",
    "server¦app:§@tcp(db.invalid:3306)/shop",
    "server¦app:§@db.invalid:5432/shop",
    "server¦host=db.invalid password=§ dbname=shop",
    "server¦password=§ dbname=shop",
    "server¦host=db.invalid password='§' dbname=shop",
    "server¦Server=db;Password=§;User Id=app",
    "server¦Driver=x;Pwd={§0};Uid=app",
    "server¦AccountName=a;AccountKey=§;",
    "server¦--password¦§¦--verbose",
    "server¦-token¦§",
    "server¦--api-key=§¦file",
    "server¦--client-secret¦§",
    "java¦-Dspring.datasource.password=§",
    "docker¦run¦-e¦GITHUB_PERSONAL_ACCESS_TOKEN=§¦image",
    "env¦PGPASSWORD=§¦psql",
    "env¦DB_PASS_2=§¦run",
    "./apply¦-u¦app:§",
    "curl¦--user=app:§¦https://a.invalid",
    "curl¦-fsu¦app:§",
    "curl¦-uapp:§",
    "curl¦-u¦§:",
    "curl¦-H¦Authorization: Bearer §¦https://a.invalid",
    "curl¦-H¦X-Api-Key: §",
    "curl¦-H¦Cookie: §",
    "curl¦-d¦user=app&password=§&next=1",
    "proxy¦--header¦Authorization:Basic §",
    "proxy¦--header=Authorization=Bearer §",
    "mysql¦-uroot¦-p§¦shop",
    "sshpass¦-p¦§¦ssh¦-p¦22¦host",
    "docker¦login¦-u¦app¦-p¦§",
    "redis-cli¦-a¦§¦ping",
    r#"server¦--config¦{"host":"db","apiKey":"§","port":1}"#,
    r#"server¦{"args": ["--token", "§"], "n": 1}"#,
    r#"server¦{"url":"mysql://app:§@db.invalid","owner":"a@b"}"#,
    r#"server¦{"headers":{"Authorization":"Bearer §"}}"#,
    "server¦db:\n  password: §\n  host: db",
    "sh¦-c¦TOKEN=§ deploy now",
    "sh¦-c¦export API_KEY=\"§\"; deploy",
    "sh¦-ec¦cd app && deploy --password § | tee log",
    "sh¦-c¦deploy --token \\\n  '§' now",
    "sh¦-c¦psql \"postgres://app:§@db.invalid/shop\" -c 'select 1'",
    "sh¦-c¦curl -H \"Authorization: Bearer §\" -u 'app:§' https://a.invalid",
    "sh¦-c¦curl -u \"${NAME}:§\" 'https://a.invalid/?token=§' > out",
    r#"sh¦-c¦curl -d '{"password": "§", "dsn": "password=§"}' https://a.invalid"#,
    r#"sh¦-c¦curl -d "{\"password\":\"§\"}" https://a.invalid"#,
    "python3¦-c¦connect(host='db', password = '§')",
    "ssh¦host¦TOKEN=§ ./deploy",
    "ssh¦host¦TOKEN=§ rm important && reboot",
    "sh¦-c¦ssh host 'TOKEN=§ deploy production now'",
];

/// None of these holds a secret.
const PLAIN: &[&str] = &[
    "npx¦-y¦@modelcontextprotocol/server-filesystem@2025.8.21¦./docs",
    "server¦--key-file¦F¦--token-file=/run/t¦--password-stdin¦x¦--api-key-env¦OPENAI_API_KEY",
    "server¦--max-tokens¦100¦--max-token=100¦--token-limit¦100000¦--tokenizer¦gpt2-large-774",
    "server¦--secret-name¦db-2024-001¦--token-url¦https://a.invalid/oauth/token",
    "server¦--no-password¦shop¦--use-token¦shop¦--password¦--verbose¦--token",
    "server¦--key¦max_parallel¦--auth¦basic¦--auth=none¦--token=false¦--token¦-",
    "server¦--private-key¦id.pem¦--credentials¦/etc/app/c¦--password¦/run/secrets/db¦PWD=/srv",
    "server¦--idempotency-key¦3f2c8a9e-1b4d-4c6f-9a7e-5d8b2c1f0e3a¦--sort-key=created_2024",
    "server¦3f2c8a9e-1b4d-4c6f-9a7e-5d8b2c1f0e3a¦7ab673c0d2e94f1b8a6c5d4e3f2a1b0c9d8e7f6a",
    "/tmp/.tmpXk3Zq9/aB3dE5fG7hJ9kL1mN3pQ5rS7/apply.sh¦/var/lib/token/secret¦sk-learn-pipeline-v2",
    "server¦--token¦$TOKEN¦--password=${DB_PASSWORD}¦Authorization: Bearer ${AUTH}",
    "server¦postgres://app:$PW@db.invalid¦--token={{token}}¦--password¦op://vault/db/password",
    "server¦postgres://app@db.invalid:5432/shop?sslmode=require¦ssh://git@a.invalid:22/x.git",
    "server¦http://[::1]:8080/@scope/x¦https://a.invalid:8443/u/a@b¦https://a.invalid?to=a:b@c",
    "server¦https://a.invalid/get?key=max_parallel&max_tokens=100&token=",
    "server¦--user¦www-data:www-data",
    "server¦git@a.invalid:team/app.git¦mailto:a@b.invalid¦npm:left-pad@1.3.0¦npm_config_registry=x",
    "server¦arn:aws:secretsmanager:eu-west-1:123456789012:secret:prod-db",
    r#"server¦{"max_tokens": 100, "token": null, "secret": false, "password": "", "auth": {"a": 1}}"#,
    "docker¦run¦-e¦GITHUB_TOKEN¦-u¦1000:1000¦--user¦node:node¦-p¦80:80¦token:latest",
    "docker¦run¦app:1.2@sha256:12ab34cd¦docker://app:1.2@sha256:12ab34cd",
    "docker¦run¦--name¦mysql¦-p3306:3306¦image",
    "app¦login¦-p¦profile",
    "mysql¦-u¦root¦-p¦shop",
    "python3¦-u¦server.py¦-p¦8080¦-u¦http://a.invalid",
    "sh¦-c¦curl -H \"Authorization: Bearer $TOKEN\" -u \"$NAME:$myPassword\" \"$URL?token=$1\"",
    "sh¦-c¦curl -H \"Authorization: Bearer \"$T -H \"Cookie: session=$S\" http://$HOST:$PORT/a@b",
    "sh¦-c¦TOKEN=$(cat t) PASSWORD=`cat p` deploy --token \"${TOKEN:?unset}\" -u ${U:-root}",
    "sh¦-c¦echo \"bad token: try again\"; grep \"token=\" \"file\"; [ \"$token\" = \"x\" ]",
    "sh¦-c¦echo the bearer token is missing; printf 'token=%s' \"$T\"; login --token; echo done",
    r#"sh¦-c¦curl -d '{"token":"'"$T"'"}' -d "{\"token\":\"$T\"}" https://a.invalid"#,
    "sh¦-c¦echo $$ > upstream.pid; exec node \"$0\" ./docs",
    "python3¦-c¦connect(password=os.environ['PW']); token = read()",
];

fn blanked(variables: &[(&str, &str)], text: &str) -> String {
    let mut secrets = Secrets::default();
    variables.iter().for_each(|(name, value)| secrets.add_named(name, value));
    secrets.blank(text)
}

#[test]
fn a_command_line_with_no_secret_is_described_as_it_is() {
    let changed = PLAIN.iter().map(|it| (described(it), it.replace('¦', " ")));
    assert_eq!(Vec::from_iter(changed.filter(|(described, plain)| described != plain)), []);
}

#[test]
fn a_secret_is_masked_wherever_it_stands_and_nothing_else_is() {
    let wanted = |place: &str| place.replace("§0", "§").replace('§', MASK).replace('¦', " ");
    let both = PLACES.iter().map(|it| (described(&it.replace('§', "hunter")), wanted(it)));
    assert_eq!(Vec::from_iter(both.filter(|(described, wanted)| described != wanted)), []);
}

#[test]
fn an_awkward_secret_is_masked_whole() {
    for (line, wanted) in [
        ("s¦postgres://app:p@s/s#w?d@db.invalid/shop", "s postgres://app:***@db.invalid/shop"),
        ("s¦postgres://app:it's/é@db.invalid", "s postgres://app:***@db.invalid"),
        ("s¦--password¦a \"b\"; c¦next", "s --password *** next"),
        ("s¦--password=$uperS3cret!", "s --password=***"),
        ("s¦Server=db;Password=a b;c;Uid=app", "s Server=db;Password=***;Uid=app"),
        (r#"s¦{"password":"a\"b c","pwd":1234}"#, r#"s {"password":"***","pwd":***}"#),
        ("sh¦-c¦run --token a\\ b now", "sh -c run --token *** now"),
        ("s¦--key¦3f2c8a9e1b4d4c6f9a7e5d8b2c1f0e3a", "s --key ***"),
        ("s¦--secret-key¦/K7mDxq9/bPxRfi3CYz8Qw2LtNv5HjU0aGe4Sd1B", "s --secret-key ***"),
        ("s¦https://3f2c8a9e1b4d4c6f9a7e5d8b@a.invalid/1", "s https://***@a.invalid/1"),
        ("s¦AUTH=Bearer abc123", "s AUTH=Bearer ***"),
        (
            "s¦-----BEGIN PRIVATE KEY-----\nMC4CAQAwBQYDK2VwBCIEIJ9x7Qz\n-----END PRIVATE KEY-----",
            "s -----BEGIN PRIVATE KEY-----***-----END PRIVATE KEY-----",
        ),
    ] {
        assert_eq!(described(line), wanted);
    }
}

#[test]
fn a_well_known_token_is_masked_with_no_name() {
    for prefix in ["ghp_", "github_pat_", "glpat-", "xoxb-", "sk-", "sk_live_", "AKIA", "eyJ"] {
        assert_eq!(described(&format!("s¦x={prefix}Q7ZP2K9W4M1X8R5T¦y")), "s x=*** y");
    }
}

#[test]
fn a_url_is_shown_without_its_tokens_and_with_its_ids() {
    let show = |path: &str| shown(&parse_url(&format!("https://a.invalid/{path}?q=1")).unwrap());
    for (path, wanted) in [
        (
            "services/T024BE7LD/B01ABCDEF/q8Zk2LmX9vRt4YbN7cWp1HsJ",
            "services/T024BE7LD/B01ABCDEF/***",
        ),
        (
            "api/webhooks/1234567890123456789/xK9-mQ2_vL8pR4tZ7wB1nY6c",
            "api/webhooks/1234567890123456789/***",
        ),
        ("bot123456:AAH9xKq2Lm8Zr4TvB7nYc1WpJ5s/sendMessage", "***/sendMessage"),
        ("hooks/xbdi4ezfrfgh7pd9qkm3wyt1na", "hooks/***"),
        ("hooks/XXXXXXXXXXXXXXXXXXXXXXXX", "hooks/***"),
    ] {
        assert_eq!(show(path), format!("https://a.invalid/{wanted}"));
    }
    for path in [
        "",
        "v1/projects/3f2c8a9e-1b4d-4c6f-9a7e-5d8b2c1f0e3a/settings",
        "hooks/7ab673c0d2e94f1b8a6c5d4e3f2a1b0c9d8e7f6a",
        "hooks/DeployProductionReleaseV2",
        "orders/01ARZ3NDEKTSV4RRFFQ69G5FAV",
        "rpc/getUserByIdAndOrgIdV2/acme.billing.v1beta1.InvoiceService",
        "projects/Platform%2FPayments%2FApi%2FV2/release-2024-10-01-RC1-x86_64",
        "oauth/token/refresh",
    ] {
        assert_eq!(show(path), format!("https://a.invalid/{path}"));
    }
    assert_eq!(show(&"a/".repeat(999)), format!("https://a.invalid{}", "/a".repeat(750)));
}

#[test]
fn a_plain_setting_is_not_blanked() {
    let settings = [
        ("X", "1"),
        ("NODE_ENV", "production"),
        ("TARGET", "staging"),
        ("AWS_REGION", "us-east-1"),
        ("MAX_TOKENS", "1041"),
        ("AUTH_ENABLED", "true"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/etc/app/account.json"),
        ("API", "https://a.invalid/v1?format=json"),
        ("EMPTY_TOKEN", " "),
    ];
    let text = format!("id 1041: {}", settings.map(|(_, value)| value).join(" "));
    assert_eq!(blanked(&settings, &text), text);
}

#[test]
fn whatever_could_be_a_secret_is_blanked() {
    for (name, value, text, wanted) in [
        ("PIN", "41", "pin 41 of id 1041", "pin *** of id 1041"),
        ("DB_PASSWORD", "admin", "bad:admin!", "bad:***!"),
        ("STRIPE_KEY", "abc", "key abc", "key ***"),
        ("X", "hunter2", "is hunter2", "is ***"),
        ("VAULT_SECRET_ID", "841771dc-11c9-bbc7-bcac", "841771dc-11c9-bbc7-bcac", "***"),
        ("DB_PASSWORD_STAGE", "hunter2!", "is hunter2!", "is ***"),
        ("X", "correcthorsebatterystaple", "correcthorsebatterystaple", "***"),
        ("AUTH", "Bearer abc\n", "abc is no Bearer token", "*** is no Bearer token"),
        ("DATABASE_URL", "postgres://app:p%40ss@db/shop", "app p@ss p%40ss db", "app *** *** db"),
        (
            "HOOK_URL",
            "https://a.invalid/3f2c8a9e1b4d4c6f9a7e5d8b",
            "/3f2c8a9e1b4d4c6f9a7e5d8b",
            "/***",
        ),
        ("API", "https://a.invalid/?key=query-secret", "query-secret", "***"),
        ("CONNECTION", "Server=db;Password=sesame", "db: sesame", "db: ***"),
        ("PASSWORD", "a\"b\\c", r#"{"got":"a\"b\\c"}"#, r#"{"got":"***"}"#),
        ("KEY", "head\nMC4CAQAwBQYDK2Vw\nfoot", "at MC4CAQAwBQYDK2Vw", "at ***"),
    ] {
        assert_eq!(blanked(&[(name, value)], text), wanted, "{name}={value}");
    }
    assert_eq!(blanked(&[("TOKEN", "abcdef"), ("SECRET", "defghi")], "(abcdefghi)"), "(***)");
}

/// Text made of what the scanner looks for, in any order.
fn jumble() -> impl Strategy<Value = String> {
    let parts = "token¦key¦--password¦-u¦-p¦-c¦curl¦mysql¦thin¦Bearer¦https¦://¦@¦:¦=¦/¦?¦&¦;¦\"¦'¦\\¦\
        $¦{¦}¦%¦,¦ ¦\n¦\0¦é¦𝄞¦a1¦80¦ghp_¦q8Zk2LmX9vRt4YbN7cWp¦-----BEGIN PRIVATE KEY-----";
    prop::collection::vec(prop::sample::select(arguments(parts)), 0..24).prop_map(|it| it.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..ProptestConfig::with_cases(2_000) })]

    #[test]
    fn any_secret_is_masked_in_the_description_and_blanked_in_the_output(
        place in prop::sample::select(PLACES),
        secret in "Z[A-Za-z0-9_!*+~^é-]{3,30}",
    ) {
        let line = arguments(&place.replace("§0", "§").replace('§', &secret));
        prop_assume!(!place.contains("§0") || secret.contains(|c: char| c.is_ascii_digit()));
        prop_assert_eq!(masked(&line), described(&place.replace('§', "hunter")));
        let mut secrets = Secrets::default();
        secrets.add_arguments(&line);
        prop_assert_eq!(secrets.blank(&format!("line 1041: <{secret}>")), "line 1041: <***>");
    }

    #[test]
    fn paths_and_ids_are_never_masked(
        path in "(/[a-z]{1,9}(-[a-z]{1,9})?){1,4}",
        id in "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{7,64}|[0-9A-F]{32}|[0-9]{1,20}",
    ) {
        let line = format!("{path}¦--id¦{id}¦--key-file={path}/{id}¦https://a.invalid{path}/{id}?id={id}");
        prop_assert_eq!(described(&line), line.replace('¦', " "));
    }

    #[test]
    fn any_text_loses_only_whole_characters_within_one_argument(text in jumble()) {
        for secret in scan::find(&text) {
            prop_assert!(text.get(secret).is_some_and(|it| !it.is_empty() && !it.contains('\0')));
        }
    }

    #[test]
    fn the_value_of_a_secret_variable_never_survives(value in jumble(), before in jumble(), after in jumble()) {
        prop_assume!(value.trim().len() >= 4);
        let text = blanked(&[("TOKEN", &value)], &format!("{before}{value}{after}"));
        prop_assert!(!text.contains(value.trim()));
    }
}

#[test]
fn nearly_every_random_token_in_a_path_is_masked() {
    use proptest::{strategy::ValueTree, test_runner::TestRunner};

    let mut runner = TestRunner::deterministic();
    let base_64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    for (folder, digits, length, most_missed) in [("hooks", 62, 24, 2), ("mcp", 64, 32, 20)] {
        let digit = prop::sample::select(Vec::from_iter(base_64.chars().take(digits)));
        let tokens = prop::collection::vec(digit, length).prop_map(String::from_iter);
        let missed = (0..1_000)
            .map(|_| tokens.new_tree(&mut runner).unwrap().current())
            .filter(|it| !described(&format!("https://a.invalid/{folder}/{it}")).ends_with(MASK));
        let missed = Vec::from_iter(missed);
        assert!(missed.len() <= most_missed, "{}: {missed:?}", missed.len());
    }
}
