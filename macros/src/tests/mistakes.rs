//! One mistake gives one error, under the user's token.

use super::{analyze, deviation, errors, lex, topology};
use crate::Outcome;

const COUNT: &str = r#"#[semantics(at_least_once)] topology T(args: Args) {
    spout lines: Lines = Lines::new()?; bolt split: Split; state counts: Counts; sink log: Log;
    lines -> split; split -> counts by fields(word); lines -> log by shuffle; }"#;

const WINDOW: &str = r#"#[semantics(exactly_once)] topology T {
    #[event_time(time)] spout rows: Rows; bolt parse: Parse; #[window("1m")] state sums: Sums;
    sink out: Out; rows -> parse; parse -> sums by fields(key); sums -> out; sums.Late -> _; }"#;

/// Each row reads: text to replace | its replacement | text under the error | words of the error.
/// A `~` in the replacement stands for the replaced text.
fn refuses(valid: &str, table: &str) {
    assert_eq!(errors(valid), []);
    let rows = table.lines().map(str::trim).filter(|row| !row.is_empty());
    let failures: Vec<_> = rows
        .filter_map(|row| {
            let cells: Vec<_> = row.split('|').map(str::trim).collect();
            let [old, new, text, words] = cells[..] else { panic!("bad row: {row}") };
            assert!(valid.contains(old), "{row}");
            deviation(&valid.replacen(old, &new.replace('~', old), 1), text, words)
        })
        .collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn header() {
    refuses(
        COUNT,
        r#"
        #[semantics(at_least_once)] | | T | does not declare its delivery guarantee
        #[semantics(at_least_once)] | ~ ~ | semantics | given twice
        #[semantics(at_least_once)] topology T(args: Args) { | topology T { #[semantics(at_most_once)] | semantics | belongs on the topology
        semantics | semantic | semantic | did you mean `semantics`?
        (at_least_once) | | semantics | needs its value in parentheses
        at_least_once | at_lest_once | at_lest_once | did you mean `at_least_once`?
        at_least_once | exactly-once | exactly-once | did you mean `exactly_once`?
        at_least_once | retries = 1 | semantics | as its first argument
        at_least_once | ~, timout = "1s" | timout | did you mean `timeout`?
        at_least_once | ~, timeout: "1s" | timeout | expected `name = value`
        at_least_once | ~, retries = 1, retries = 2 | retries | given twice
        at_least_once | ~, timeout = 30 | 30 | write "30s"
        at_least_once | ~, timeout = 30s | 30s | needs quotes
        at_least_once | ~, timeout = "soon" | "soon" | not a duration
        at_least_once | ~, timeout = "0s" | "0s" | cannot be zero
        at_least_once | ~, timeout = "11years" | "11years" | at most 10 years
        at_least_once | ~, timeout = | = | expected a value for `timeout`
        at_least_once | ~, max_pending = 0 | 0 | from 1 to
        at_least_once | ~, retries = -1 | -1 | cannot be -1
        at_least_once | at_most_once, retries = 1 | retries | means nothing under `at_most_once`
        at_least_once | at_most_once, timeout = args.t | timeout | means nothing
        at_least_once | at_most_once, max_pending = 1 | max_pending | means nothing
        topology | topolgy | topolgy | did you mean `topology`?
        topology | | T | write `topology T`
        args: Args | Args | (Args) | need a name and a type
        args: Args | ~, more: More | more | takes one argument
        "#,
    );
}

#[test]
fn nodes() {
    refuses(
        COUNT,
        r#"
        bolt | blot | blot | did you mean `bolt`?
        spout | source | source | use `spout`, `bolt`, `state` or `sink`
        bolt | | split | has no kind
        bolt | pub ~ | pub | remove `pub`
        bolt split | bolt | : | expected a bolt's name
        bolt split | bolt type | type | write `r#type`
        split: Split | Split | Split | has no type
        : Split | | split | has no type
        : Split | : = Split::new() | split | has no type
        Split; | Split | Split | missing `;`
        Split; | Split, | , | not `,`
        new()?; | new()? | ? | missing `;`
        Split; | Vec<Split; | ; | the type of `split`; is a `,` or `>` missing?
        Split; | Split = ; | = | nothing follows `=`
        Split; | Split::new(1); | (1) | `bolt split: Type = expression`
        bolt | #[paralelism(2)] ~ | paralelism | did you mean `parallelism`?
        bolt | #[parallelism(0)] ~ | 0 | from 1 to 4096
        bolt | #[parallelism($(4097))] ~ | 4097 | from 1 to 4096
        bolt | #[parallelism("2")] ~ | "2" | without quotes
        bolt | #[parallelism = 2] ~ | parallelism | `#[parallelism(4)]`
        bolt | #[parallelism(2, 3)] ~ | 3 | only one value
        bolt | #[blocking(true)] ~ | (true) | takes no value
        bolt | #[concurrency(65537)] ~ | 65537 | from 1 to 65536
        bolt | #[concurrency(2)] #[blocking] ~ | concurrency | must not block
        bolt | #[concurrency(2)] #[tick("1s")] ~ | concurrency | has no ticks
        bolt | #[window("1m")] ~ | window | belongs on a state, not on a bolt
        bolt | #[feedback] ~ | feedback | belongs on an edge
        bolt | #[allow(idle_task)] ~ | idle_task | did you mean `idle_tasks`?
        bolt | #[allow(needless_unanchored)] ~ | needless_unanchored | move it to the edge
        spout | #[tick("1s")] ~ | tick | belongs on a bolt
        state | #[event_time(t)] ~ | event_time | belongs on a spout or a bolt
        state | #[stored("a b")] ~ | "a b" | cannot hold ' '
        state | #[stored("")] ~ | "" | cannot be empty
        state | #[stored(NAME)] ~ | NAME | string literal
        state | #[stored("a", from = Old)] ~ | from | write `version = 2`
        state | #[stored("a", version = 1, from = Old)] ~ | from | write `version = 2`
        state | #[stored("a", versoin = 2, from = Old)] ~ | versoin | did you mean `version`?
        state | #[stored("a", version = 2, form = Map<A, B>)] ~ | form | did you mean `from`?
        spout | #[stored("a", version = 2)] ~ | version | only a state
        bolt | #[stored("a")] ~ | stored | a spout, a sink or the topology
        sink | #[stored("counts")] state b: B; split -> b by global; ~ | "counts" | both stored as
        sink | bolt r#split: Again; ~ | r#split | already a bolt
        sink | bolt idle: Idle; ~ | idle | nothing feeds `idle`
        spout | bolt | T | has no spout
        "#,
    );
}

#[test]
fn edges() {
    refuses(
        COUNT,
        r#"
        -> split | -> spilt | spilt | did you mean `split`?
        -> split | -> tokenize | tokenize | declare it
        bolt split: Split; | | split | there is no node `split`
        -> split | => split | = | expected `->`
        -> split | -> | > | expected a node's name
        -> split | ~.Good -> log | Good | could be an input or a stream
        -> split | ~ -> _ -> log | _ | nothing comes out of `_`
        lines -> split; split | lines -> spilt | spilt | did you mean `split`?
        lines -> split; split | #[unanchored] lines -> split | unanchored | any arrow of this chain
        split: Split; | split() -> Word { } | () | takes one tuple
        split: Split; | split(line) -> Word { } | (line) | with a name and a type
        split: Split; | split(a: A, b: B) { } | (a: A, b: B) | takes one tuple
        split: Split; | split(line: Line) -> Word; | Word | the bolt's body
        bolt split: Split; | #[tick("1s")] bolt split(line: Line) { } | split | neither ticks
        log: Log; | log(line: Line) { }; | (line: Line) | only a bolt
        fields(word) | key() | key | needs a function
        -> split | ~, log | log | an edge of its own
        -> split; | -> split | split | missing `;`
        shuffle; | shuffle | shuffle | missing `;`
        lines -> split; | ~ ~ | lines -> split | would arrive twice
        lines -> split; | split -> lines; | lines | takes no input
        lines -> split; | ~ log -> split; | log | emits nothing
        lines -> split; | ~ split -> split; | split -> split | the cycle `split -> split`
        lines -> split; | ~ counts -> split; | counts -> split | `split -> counts -> split`
        lines -> split; | ~ #[feedbak] counts -> split; | feedbak | did you mean `feedback`?
        lines -> split; | #[feedback] ~ | feedback | closes no cycle
        lines -> split; | #[feedback] counts -> split; | split | only feedback edges feed
        lines -> split; | ~ split.Bad -> log; | split -> counts | routed whole
        lines -> split; | ~ lines.DeadLetters -> log; | DeadLetters | `#[dead_letters] lines -> ..;`
        lines -> split; | ~ split::Bad -> log; | split | follows a dot
        lines -> split; | ~ split -> _; | split -> _ | `split -> counts` delivers
        lines -> split; | ~ counts -> _ by all; | all | takes no grouping
        lines -> split; | ~ #[unanchored] counts -> _; | unanchored | takes no `#[unanchored]`
        lines -> split; | ~ #[dead_letters] split -> log; | dead_letters | only a spout
        lines -> split; | ~ #[dead_letters] lines.Bad -> log; | Bad | remove `.Bad`
        lines -> split; | ~ #[dead_letters] lines -> log by direct; | direct | cannot route it
        lines -> split; | ~ lines -> counts by fields(a, b); | fields | keys it by 2 fields
        lines -> split; | ~ #[parallelism(2)] counts -> log; | parallelism | belongs on a node
        by shuffle | by shufle | shufle | did you mean `shuffle`?
        by shuffle | shuffle | shuffle | write `by shuffle`
        by shuffle | by shuffle(a) | (a) | takes nothing
        by shuffle | by custom() | custom | needs a function
        by fields(word) | | split -> counts | has no grouping
        fields(word) | shuffle | shuffle | would split one key
        fields(word) | all | all | would repeat
        fields(word) | custom(f) | custom | would split one key
        fields(word) | fields() | fields | at least one field
        (word) | (a.b, c, a.b) | a.b | in the key twice
        (word) | (a, b, c, d, e, f, g) | g | at most 6 fields
        (word) | (self, a) | a | stands alone
        (word) | (self.a) | self | remove `self.`
        (word) | ("word") | "word" | expected a field
        (word) | (word.len()) | () | not a call
        (word) | (1e3) | 1e3 | expected a field
        "#,
    );
}

#[test]
fn windows_and_guarantees() {
    refuses(
        WINDOW,
        r#"
        "1m" | ~, every = "2m" | "2m" | exceeds the window's size
        sink | #[window(tuples = 2, every = 3)] state n: N; rows -> n by global; n -> _; ~ | 3 | exceeds
        sink | spout b: B; state n: N; b -> n by global; sums.Lat -> n by global; ~ | Lat | did you mean `Late`?
        "1m" | tuples = 0 | 0 | from 1 to
        "1m" | gap = "1m", every = "1s" | every | does not slide
        "1m" | ~, gap = "1m" | gap | two sizes
        "1m" | day | day | a day begins at another time in each zone
        "1m" | week, zone = "Europe/Berln" | "Europe/Berln" | did you mean "Europe/Berlin"?
        "1m" | week, zone = "new york" | "new york" | did you mean "America/New_York"?
        "1m" | month, zone = "+01:00" | "+01:00" | is no time zone; use a name
        "1m" | day, zon = "UTC" | zon | did you mean `zone`?
        "1m" | day, zone = "UTC", every = "1h" | every | do not slide
        "1m" | "day", zone = "UTC" | "day" | without quotes
        "1m" | gap = "1m", zone = "UTC" | zone | only days, weeks and months
        sink | #[unordered] ~ | unordered | belongs on a state
        "1m" | every = "1m" | window | has no size
        "1m" | gaps = "1m" | gaps | did you mean `gap`?
        "1m" | tuples = 5 | Late | none is ever late
        window | widow | widow | did you mean `window`?
        (time) | (lag = "1s") | event_time | the field that holds the time
        (time) | (time, idle = "0s") | "0s" | cannot be zero
        (time) | (time + 1) | + | only a field
        #[event_time(time)] | | sums | no event time reaches the windows of `sums`
        "1m" | ~, clock | Late | goes by the clock
        "1m" | ~, clok | clok | did you mean `clock`?
        "1m" | ~, clock = true | clock | takes no value
        sums.Late -> _; | | sums | late tuples would vanish
        sums -> out; | rows -> out; | sums | closed windows of `sums` go nowhere
        sums -> out; | ~ sums.Closed -> out; | sums.Closed -> out | given twice
        Late | late | late | did you mean `Late`?
        rows -> parse; | | parse | nothing feeds
        bolt | #[event_time(t)] ~ | event_time | already has event time from `rows`
        sink | spout b: B; b -> sums by fields(k); ~ | b -> sums | brings none
        rows -> | #[unanchored] ~ | unanchored | the state `sums`
        sums -> | #[unanchored] ~ | unanchored | the sink `out`
        sink | #[feedback] parse -> parse; ~ | feedback | allows no feedback edge
        sink | parse -> parse; ~ | parse -> parse | allows no cycle
        sink | #[dead_letters] rows -> out; ~ | dead_letters | retries whole batches
        "#,
    );
    refuses(
        &WINDOW.replace("exactly_once", "at_most_once"),
        "sink | #[feedback] sums -> sums by fields(k); ~ | feedback | windowed state `sums`
         sink | #[dead_letters] rows -> _; ~ | dead_letters | retries nothing",
    );
    refuses(
        &topology("at_least_once", "spout a: A; bolt b: B; a -> b;"),
        r#"at_least_once | ~, batch = "1s" | batch | only a state or sink commits"#,
    );
}

#[test]
fn independent_mistakes_are_reported_together() {
    let source = COUNT
        .replace("at_least_once", "at_least_once, timeout = 3, retrys = 1")
        .replace("sink", "bolt idle: Idle; #[parallelism(0)] sink")
        .replace("-> split", "-> spilt")
        .replace("fields(word)", "all")
        .replace("shuffle", "shufle");
    let mut texts: Vec<_> = errors(&source).into_iter().map(|(text, _)| text).collect();
    texts.sort();
    assert_eq!(texts, ["0", "3", "all", "idle", "retrys", "shufle", "spilt"]);
}

#[test]
fn a_refused_topology_keeps_its_header_and_spares_its_neighbour() {
    let source = format!("#[semantics(x)] pub topology Bad(cli: Cli) {{ ? }} {COUNT} {COUNT}");
    let (outcomes, errors) = analyze(lex(&source));
    let [Outcome::Refused(header), Outcome::Sound(..)] = &outcomes[..] else { panic!() };
    assert!(header.name == "Bad" && matches!(header.vis, syn::Visibility::Public(_)));
    assert_eq!(header.args.as_ref().unwrap().name, "cli");
    assert_eq!(errors.len(), 3);
    assert!(errors[2].to_string().contains("already a topology `T`"));
}

#[test]
fn the_node_limit_is_exact() {
    let spouts = |count| (0..count).map(|n| format!("spout s{n}: S;")).collect::<String>();
    assert_eq!(errors(&topology("at_most_once", &spouts(1024))), []);
    assert_eq!(deviation(&topology("at_most_once", &spouts(1030)), "s1024", "at most 1024"), None);
}

#[test]
fn the_limit_on_a_name_in_the_store_is_exact() {
    let renamed = |name: &str| COUNT.replace("counts", name);
    let stored = |name: &str| COUNT.replace("state", &format!("#[stored({name:?})] state"));
    let (longest, long) = ("n".repeat(64), "n".repeat(65));
    assert_eq!([errors(&renamed(&longest)), errors(&stored(&longest))], [[], []]);
    assert_eq!(deviation(&renamed(&long), &long, "up to 64 bytes"), None);
    assert_eq!(deviation(&stored(&long), &format!("{long:?}"), "65 bytes long"), None);
}

#[test]
fn async_bolts_need_their_feature() {
    let body =
        "spout a: A; #[concurrency(2)] bolt b: B; #[concurrency(2)] bolt c: C; a -> b; b -> c;";
    let tokens = super::lex(&topology("at_least_once", body));
    assert!(crate::analyze(tokens.clone(), true).1.is_empty());
    let said: Vec<_> = crate::analyze(tokens, false).1.iter().map(ToString::to_string).collect();
    assert!(
        matches!(&said[..], [only] if only.contains("`b` an async") && only.contains("features"))
    );
}

#[test]
fn each_of_several_guarantees_is_checked() {
    for (semantics, more, text, words) in [
        ("at_least_once | at_least_once", "", "at_least_once", "given twice"),
        ("at_least_once | exactly", "", "exactly", "unknown semantics"),
        ("at_least_once | exactly_once", "#[feedback] b -> b;", "feedback", "no feedback edge"),
        (
            "at_least_once | at_most_once",
            "#[dead_letters] a -> _;",
            "dead_letters",
            "retries nothing",
        ),
    ] {
        let source = topology(semantics, &format!("spout a: A; bolt b: B; a -> b; {more}"));
        assert_eq!(deviation(&source, text, words), None);
    }
}
