//! Every function and operator, on values of every type.

use querier_engine::{Clip, Mode, Querier, Query, Settings};
use serde::de::IgnoredAny;

use crate::hosting::at;

const CALLS_OF_EACH: usize = 24;

const INTEGERS: &[&str] = &["0", "1", "2", "3", "-1", "-2", "12", "31", "2026", "1767225600", "-62135596800000"];
const EXTREME_NUMBERS: &[&str] = &[
    "9223372036854775807",
    "-9223372036854775808",
    "18446744073709551615",
    "170141183460469231731687303715884105727",
    "-170141183460469231731687303715884105728",
    "1000000000000000000000000000000000000000000",
    "1.7976931348623157e+308",
    "-1.7976931348623157e+308",
    "5e-324",
    "1e999",
    "-0.0",
    "2.5",
    "-0.5",
    "3.0",
];
const TEXTS: &[&str] = &[
    r#""""#,
    r#""a""#,
    r#"",""#,
    r#""a,b,,c""#,
    r#"" Två İß 🚲 ""#,
    r#""\u0000\"\\\n'""#,
    r#""12""#,
    r#""-1e999""#,
    r#""%a_""#,
    r#""https://u@[::1]:80/é?a=%FF&a#""#,
    r#""aGk=""#,
    r#""{\"a\":[1,NaN,\"\\ud800\"]}""#,
    r#""[[""#,
];
const TIMES: &[&str] = &[
    r#""2026-03-29T01:30:00Z""#,
    r#""2026-10-25 02:30:00.000001""#,
    r#""0001-01-01T00:00:00Z""#,
    r#""9999-12-29T23:59:59.999999Z""#,
    r#""1969-12-31""#,
];
const CONTAINERS: &[&str] = &[
    "[]",
    "[null]",
    "[3,1,2,1]",
    "[true,false,null,true]",
    r#"["a","(","\"",1,[1.5],{"a":null}]"#,
    "[[1],[],null]",
    "[170141183460469231731687303715884105727,1,1e999]",
    "{}",
    r#"{"a":1,"b":{"a":[]},"a":null}"#,
];
const OTHERS: &[&str] = &["null", "true", "false", ""];

/// What an argument with one of these names is most often given.
const FITTING: &[(&str, &[&str])] = &[
    ("text part prefix suffix separator from to fill characters url json key name", TEXTS),
    ("time start end origin", TIMES),
    ("list lists others mask map container keys values whole", CONTAINERS),
    ("unit part", &[r#""us""#, r#""hour""#, r#""week""#, r#""month""#, r#""century""#]),
    ("pattern", &[r#""""#, r#""(a)|\\b""#, r#""(?s).*""#, r#""\\B""#, r#""yyyy-MM-dd""#, r#""%a%""#]),
    ("replacement", &[r#""\\0\\0""#, r#""é""#]),
    ("template", &[r#""%-5.1s|%,09d%%""#, r#""{:>9,.2f}{}{{""#, r#""%x %.65535f""#]),
    ("options", &[r#""""#, r#""i""#, r#""g""#]),
    ("format", &[r#""%F""#, r#""%c.%f""#, r#""%FT%T%z""#, r#""%s %Z %-j %y %G""#]),
    ("path", &[r#""$.a[-1]""#, r#""/0""#, r#""a""#, r#""$[-9223372036854775808]""#]),
    ("zone", &[r#""Pacific/Kiritimati""#, r#""-12""#]),
    ("start number a b count length place places first last step group year month day hour minute seconds", INTEGERS),
    ("number a b interval count length", EXTREME_NUMBERS),
];

/// Each `{name}` is an argument.
const OPERATORS: &str = "{a} + {b}; {a} - {b}; {a} * {b}; {a} / {b}; {a} // {b}; {a} % {b}; -{a}; {a} = {b}; \
    {a} != {b}; {a} < {b}; {a} >= {b}; {text} = {text}; {time} <= {time}; {a} AND {b}; {a} OR {b}; {a} XOR {b}; \
    NOT {a}; {a} IS NULL; {a} IS TRUE; {a} IS DISTINCT FROM {b}; {a} BETWEEN {a} AND {b}; {a} IN ({a}, {text}); \
    {a} IN LIST_CONCAT({list}); {a} < ANY {list}; {a} = ALL {list}; {text} || {a}; {list} || {list}; \
    {list}[{place}]; {map}[{key}]; [{a}, {text}]; {text} LIKE {pattern}; {text} ILIKE {pattern} ESCAPE {fill}; \
    {text} RLIKE {pattern}; {text} RLIKE ANY {list}; CASE {a} WHEN {b} THEN {text} ELSE {list} END; \
    {time} + INTERVAL {count} MICROSECOND; {time} + INTERVAL {count} HOUR; {time} - INTERVAL {count} WEEK; \
    {time} + INTERVAL {count} YEAR; {time} AT TIME ZONE {zone}; {a}::INTEGER; {a}::DOUBLE; {a}::TEXT; \
    {a}::BOOLEAN; {time}::TIMESTAMP; {time}::DATE; {time} - {time}; EPOCH({time} - {time})";

/// A value as JSON, where nothing is a missing field; with `is_time`, the timestamp that it names.
#[derive(Clone, Copy, Debug)]
struct Argument {
    json: &'static str,
    is_time: bool,
}

impl Argument {
    fn random(name: &str, random: &mut fastrand::Rng) -> Self {
        let fitting = FITTING.iter().filter(|(names, _)| names.split(' ').any(|known| known == name));
        let mut pools: Vec<&[&str]> = fitting.map(|(_, pool)| *pool).collect();
        if pools.is_empty() || random.u8(..4) == 0 {
            pools = vec![INTEGERS, EXTREME_NUMBERS, TEXTS, TIMES, CONTAINERS, OTHERS];
        }
        let pool = random.choice(pools).unwrap();
        Self { json: random.choice(pool).unwrap(), is_time: pool == TIMES && random.bool() }
    }

    fn constant(self) -> String {
        let value = format!("PARSE_JSON('{}')", self.json.replace('\'', "''"));
        match self.json {
            "" => "(absent)".to_owned(),
            _ if self.is_time => format!("({value}::TIMESTAMP)"),
            _ => format!("({value})"),
        }
    }
}

fn field(place: usize) -> String {
    format!("(IF(t{place}, v{place}::TIMESTAMP, v{place}))")
}

fn record(arguments: &[Argument]) -> String {
    let present = arguments.iter().enumerate().filter(|(_, argument)| !argument.json.is_empty());
    let fields =
        present.map(|(place, Argument { json, is_time })| format!(r#""v{place}":{json},"t{place}":{is_time}"#));
    format!("{{{}}}\n", fields.collect::<Vec<_>>().join(","))
}

/// The query's rows, or its error.
pub(crate) fn answer(query: &Query, input: &str) -> Result<Vec<String>, String> {
    let mut querier = Querier::new("q", query, Mode::All, at(0));
    let consumed = querier.consume(input.as_bytes(), at(0));
    querier.end(at(0));
    let clips: Vec<Clip> = std::iter::from_fn(|| querier.poll(at(0))).collect();
    if let Some(error) = clips.iter().flat_map(|clip| &clip.meta.errors).next() {
        return Err(error.clone());
    }
    consumed.unwrap();
    Ok(clips.iter().flat_map(Clip::lines).map(|line| String::from_utf8(line.to_vec()).unwrap()).collect())
}

/// A call of each function with each number of arguments, up to six.
fn function_templates(settings: &Settings) -> Vec<String> {
    let mut templates = Vec::new();
    for function in settings.functions().iter().filter(|function| !function.aggregate && function.name != "RANDOM") {
        let mut names: Vec<&str> = function.arguments.split([',', '[', ']', ' ']).filter(|n| !n.is_empty()).collect();
        if names.pop_if(|last| *last == "…").is_some() {
            names.extend_from_within(..);
        }
        let before = templates.len();
        for count in 0..=names.len() {
            let call = |arguments: Vec<String>| format!("{}({})", function.name, arguments.join(", "));
            if Query::parse(&format!("SELECT {}", call((0..count).map(field).collect())), settings).is_ok() {
                templates.push(call(names[..count].iter().map(|name| format!("{{{name}}}")).collect()));
            }
        }
        assert!(templates.len() > before, "{} cannot be called", function.name);
    }
    templates
}

/// Compares a record alone, where each column has one type, with constants and with a batch of mixed types.
fn check(template: &str, settings: &Settings, random: &mut fastrand::Rng) {
    let parts: Vec<&str> = template.split(['{', '}']).collect();
    let parse = |argument: &dyn Fn(usize) -> String| {
        let part =
            |(index, part): (usize, &&str)| if index % 2 == 0 { (*part).to_owned() } else { argument(index / 2) };
        Query::parse(&format!("SELECT {} AS v", parts.iter().enumerate().map(part).collect::<String>()), settings)
    };
    let of_fields = parse(&field).unwrap();
    let (mut batch, mut expected) = (String::new(), Vec::new());
    for _ in 0..CALLS_OF_EACH {
        let arguments: Vec<_> = parts.iter().skip(1).step_by(2).map(|name| Argument::random(name, random)).collect();
        let (record, fields) = (record(&arguments), random.usize(..2));
        let alone = answer(&of_fields, &record);
        match parse(&|place| if place < fields { field(place) } else { arguments[place].constant() }) {
            Ok(query) => assert_eq!(answer(&query, &record), alone, "{query:?} on {record}"),
            // One bad pattern refuses a constant list, and a list in a record may match by another.
            Err(_) if template.contains("RLIKE ANY") => {}
            Err(refusal) => assert_eq!(alone, Ok(vec![r#"{"v":null}"#.to_owned()]), "{refusal}"),
        }
        match alone {
            Ok(rows) => {
                assert!(serde_json::from_str::<IgnoredAny>(&rows[0]).is_ok(), "{template} on {record}: {rows:?}");
                batch.push_str(&record);
                expected.extend(rows);
            }
            Err(error) => assert!(error.contains("budget"), "{template} on {record}: {error}"),
        }
    }
    assert_eq!(answer(&of_fields, &batch), Ok(expected), "{template} on\n{batch}");
}

/// `SEED=n` tries other values.
#[test]
fn nothing_panics_and_every_path_gives_one_answer() {
    let mut random = fastrand::Rng::with_seed(std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap()));
    let settings = Settings::default().memory(64 << 20).time_zone("Europe/Oslo").unwrap();
    for template in function_templates(&settings).iter().map(String::as_str).chain(OPERATORS.split("; ")) {
        check(template, &settings, &mut random);
    }
}

#[test]
fn each_example_gives_its_result() {
    let settings = Settings::default();
    for function in settings.functions().iter().filter(|function| !function.aggregate || !function.example.is_empty()) {
        let query = Query::parse(&format!("SELECT {} AS v", function.example), &settings).expect(&function.name);
        assert_eq!(answer(&query, "{}"), Ok(vec![format!(r#"{{"v":{}}}"#, function.result)]), "{query:?}");
    }
}

#[test]
fn no_name_is_taken_twice() {
    let functions = Settings::default().functions();
    let mut names: Vec<&String> = functions.iter().flat_map(|one| one.aliases.iter().chain([&one.name])).collect();
    names.sort();
    assert_eq!(names.windows(2).find(|pair| pair[0] == pair[1]), None);
}

#[test]
fn more_patterns_than_are_remembered_each_give_their_own_answer() {
    let query = Query::parse("SELECT COUNT(*) AS n WHERE s RLIKE p", &Settings::default()).unwrap();
    let input: String = (0..600).map(|n| format!("{{\"s\":\"{}\",\"p\":\"{}\"}}\n", n % 150, n % 300)).collect();
    assert_eq!(answer(&query, &input), Ok(vec![r#"{"n":300}"#.to_owned()]));
}
