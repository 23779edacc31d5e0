//! Our evaluator against the `cel` crate's, which the first release used, on generated conditions.

use cel::{Context, Program};
use fastrand::Rng;
use serde_json::json;

use super::*;

/// The forms of each kind of expression, those with no holes first. A hole is a capital of `BNSLM`.
fn forms(kind: char) -> [&'static str; 2] {
    match kind {
        'B' => [
            "true; false; args.yes; args.missing; has(args.n); has(args.missing); has(args.text.k)",
            "(B && B); (B || B); !(B); (B ? B : B); (B == B); (B < B); (N == N); (N != N); (N < N);
             (N <= N); (N > N); (N >= N); (S == S); (S < S); (L == L); (M == M); (N in L); (S in L);
             (N in M); (S in M); S.contains(S); S.startsWith(S); S.endsWith(S); bool(S);
             S.matches('^[a-z]+$|2'); L.all(x, x > N); L.exists(x, x == N || B); M.exists(x, x == S);
             L.exists_one(x, x < N); L.all(x, L.exists(y, x == y)); (type(N) == int);
             (type(L[0]) == type(S)); (bytes(S) + b'a' > bytes(S)); (args.none == L[N])",
        ],
        'N' => [
            "0; 1; 2; (-3); 2.0; 0.5; 2u; 9223372036854775807; 1e19; args.n; args.half; x",
            "(N + N); (N - N); (N * N); (N / N); (N % N); (-(N)); (int(N) / 2); (int(N) % int(N));
             (double(N) / double(N)); (uint(N) - 1u); int(N); int(S); uint(S); double(S); size(S);
             L.size(); size(M); size(bytes(S)); L[N]; M.k; M[S]; M[N]; (B ? N : N); dyn(N)",
        ],
        'S' => [
            "''; 'k'; 'é'; '2'; '-1.5'; 'True'; args.text; tool",
            "(S + S); string(N); string(B); string(bytes(S)); (B ? S : S)",
        ],
        'L' => [
            "[]; [1, 2.0]; args.list; args.mixed",
            "[N]; [N, N]; [S, N]; (L + L); L.map(x, N); L.filter(x, x > N); L.map(x, B, [x])",
        ],
        _ => ["{}; args.map; {'k': 2, 1: 0, true: 1}", "{S: N}; {N: N, 2: N}"],
    }
}

fn generate(kind: char, depth: u8, random: &mut Rng) -> String {
    let forms = forms(kind)[usize::from(depth > 0 && random.u8(..8) > 1)];
    let form = random.choice(Vec::from_iter(forms.split(';'))).unwrap().trim();
    let fill = |it| match it {
        'B' | 'N' | 'S' | 'L' | 'M' => generate(it, depth - 1, random),
        other => other.to_string(),
    };
    form.chars().map(fill).collect()
}

/// As the first release gave arguments to the `cel` crate.
fn convert(json: &Value) -> cel::Value {
    match json {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::String(text) => text.as_str().into(),
        Value::Number(it) => it.as_i64().map_or(it.as_f64().unwrap().into(), Into::into),
        Value::Array(items) => Vec::from_iter(items.iter().map(convert)).into(),
        Value::Object(members) => {
            let members = members.iter().map(|(key, value)| (key.clone(), convert(value)));
            std::collections::HashMap::<_, _>::from_iter(members).into()
        }
    }
}

fn oracle(program: &Program, args: &Value) -> Option<bool> {
    let mut context = Context::default();
    context.add_variable_from_value("args", convert(args));
    context.add_variable_from_value("tool", "write");
    match program.execute(&context) {
        Ok(cel::Value::Bool(holds)) => Some(holds),
        _ => None,
    }
}

fn compare_generated_conditions() {
    let inputs = [(2, 0.5, "k"), (0, -1.5, "2"), (-7, 1e300, "")].map(|(n, half, text)| {
        json!({
            "n": n, "half": half, "text": text, "yes": n > 0, "none": null, "map": { "k": n },
            "list": [n, 1, half], "mixed": [text, null, 2, [1]],
        })
    });
    let mut random = Rng::with_seed(12);
    let mut seen = std::collections::BTreeMap::<_, usize>::new();
    for _ in 0..600 {
        let test = generate('B', 3, &mut random);
        let when = format!("[args.n].all(x, {test})");
        let Some(rules) = compile(&when).ok().filter(|it| it.corrections().is_empty()) else {
            continue;
        };
        let program = Program::compile(&when).unwrap();
        let has_arithmetic = [" + ", " - ", " * ", " / ", " % "].iter().any(|it| test.contains(it));
        for args in &inputs {
            let expected = oracle(&program, args);
            // An argument now mixes with numbers that it used to fail with.
            if expected.is_some() || !has_arithmetic {
                assert_eq!(answer(&assess(&rules, args)), expected, "{when} of {args}");
                *seen.entry(expected).or_default() += 1;
            }
        }
    }
    assert!(seen.len() == 3 && seen.values().all(|count| *count > 100), "{seen:?}");
}

#[test]
fn a_rule_that_keeps_its_revision_keeps_its_answers() {
    // Unoptimised, the parser needs a deep stack.
    let thread = std::thread::Builder::new().stack_size(64 << 20);
    thread.spawn(compare_generated_conditions).unwrap().join().unwrap();
}
