//! Native syntax, as tables of source text and the trees that it gives.

use proptest::prelude::*;

use crate::config::syntax::{Access, Expr, ExprKind, MAX_DEPTH, TemplatePart};
use crate::config::{parse_body, parse_expression, parse_template};
use crate::diagnostic::Source;

fn join<T>(items: &[T], show: impl Fn(&T) -> String) -> String {
    items.iter().map(show).collect::<Vec<_>>().join(" ")
}

/// The tree in prefix notation.
fn tree(expr: &Expr) -> String {
    match &expr.kind {
        ExprKind::Literal(value) => match (value.as_str(), value.as_number()) {
            (Some(text), _) => format!("{text:?}"),
            (_, Some(number)) => number.to_string(),
            _ => format!("#{}", expr.span.text()),
        },
        ExprKind::Name(name) => name.to_string(),
        ExprKind::Template(parts) => format!("(text {})", join(parts, part)),
        ExprKind::Wrapped(inner) => format!("(wrap {})", tree(inner)),
        ExprKind::Tuple(items) => format!("[{}]", join(items, tree)),
        ExprKind::Object(items) => format!("{{{}}}", join(items, |(key, value)| tree(key) + "=" + &tree(value))),
        ExprKind::Traverse(base, steps) => format!("({} {})", tree(base), join(steps, step)),
        ExprKind::Call { name, arguments, expand } => {
            format!("{name}({}{})", join(arguments, tree), if *expand { "..." } else { "" })
        }
        ExprKind::Not(inner) => format!("!{}", tree(inner)),
        ExprKind::Negate(inner) => format!("-{}", tree(inner)),
        ExprKind::Binary(left, operator, right) => format!("({operator:?} {} {})", tree(left), tree(right)),
        ExprKind::Conditional(parts) => format!("(? {})", join(&**parts, tree)),
        ExprKind::For(each) => {
            let names: Vec<_> = each.key_name.iter().chain([&each.value_name]).cloned().collect();
            let parts = [&each.collection].into_iter().chain(&each.key).chain([&each.value]).chain(&each.condition);
            let parts = join(&parts.collect::<Vec<_>>(), |part| tree(part));
            format!("(for {} {parts}{})", names.join(","), if each.group { " ..." } else { "" })
        }
    }
}

fn step(access: &Access) -> String {
    match access {
        Access::Attribute(name, _) => format!(".{name}"),
        Access::Index(key) => format!("[{}]", tree(key)),
        Access::Splat(inner, _) => format!("*<{}>", join(inner, step)),
    }
}

fn part(each: &TemplatePart) -> String {
    match each {
        TemplatePart::Text(text) => format!("{text:?}"),
        TemplatePart::Interpolation(inner) => tree(inner),
        TemplatePart::If { condition, then, otherwise } => {
            format!("(if {} {} / {})", tree(condition), join(then, part), join(otherwise, part))
        }
        TemplatePart::For { value_name, collection, body, .. } => {
            format!("(for {value_name} {} {})", tree(collection), join(body, part))
        }
    }
}

fn check(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        let parsed = parse_expression(&Source::new("test.tf", *text));
        assert_eq!(parsed.map(|expr| tree(&expr)), Ok((*expected).to_owned()), "{text}");
    }
}

#[test]
fn expressions_keep_their_shape() {
    check(&[
        ("a || b && c == 1 + 2 * -d", "(Or a (And b (Equal c (Add 1 (Multiply 2 -d)))))"),
        ("1 - 2 - 3", "(Subtract (Subtract 1 2) 3)"),
        ("a ? b : c ? d : e", "(? a b (? c d e))"),
        ("(!\na.b)", "(wrap !(a .b))"),
        ("provider::aws::f(a, [1, null,]...)", "provider::aws::f(a [1 #null]...)"),
        ("a.*.b.0", "(a *<.b [0]>)"),
        ("a.*.b[0].c", "(a *<.b> [0] .c)"),
        ("a[*].b[0][*].c", "(a *<.b [0] *<.c>>)"),
        ("a.01.for.in.if", "(a [1] .for .in .if)"),
        ("1.e3", "1000"),
        ("18446744073709551617", "18446744073709551617"),
        ("{true = 1, null: 2, (a) = 3\n\"b\" = c ? 4 : 5,}", r#"{"true"=1 "null"=2 (wrap a)=3 "b"=(? c 4 5)}"#),
        ("{a = 1, a = 2}", r#"{"a"=1 "a"=2}"#),
        ("{\r\nfor\r\nk, v in m :\nk\n=> v... if a\n&& b}", "(for k,v m k v (And a b) ...)"),
        ("[for é-1 in f() : é-1 /* c */ # d\n]", "(for é-1 f() é-1)"),
        ("\u{feff}a", "a"),
    ]);
}

#[test]
fn templates_keep_their_text() {
    check(&[
        (r#""a\n\"\\\u00e9\U0001F600$${b}%%{c}$$${d}$%""#, r#""a\n\"\\é😀${b}%{c}$${d}$%""#),
        (r#""${a}""#, "(wrap a)"),
        (r#"" ${~a}""#, "(text a)"),
        (r#""${"${a}b"}c""#, r#"(text (text a "b") "c")"#),
        (r#""[ %{~ if a ~} b %{~ else ~} c %{~ endif ~} ]""#, r#"(text "[" (if a "b" / "c") "]")"#),
        ("<<E\n5% \n${~a}\nE\n", r#"(text "5% " a "\n")"#),
        ("<<E\nE", r#""""#),
        ("<<END\nEND IF;\n\\n\n  END  \n", r#""END IF;\n\\n\n""#),
        ("<<E\n${a}E\nE\n", r#"(text a "E\n")"#),
        ("<<-E\n    a\n  \n      b\n  E\n", r#""a\n  \n  b\n""#),
        ("<<-E\r\n  a\r\n\r\n   b\r\n  E\r\n", r#""a\r\n\r\n b\r\n""#),
        ("<<-E\n    a\n${b}\nE\n", r#"(text "    a\n" b "\n")"#),
        ("<<-E\n    %{if a}\n  b\n    %{endif}\nE\n", r#"(text "  " (if a "\nb\n  " / ) "\n")"#),
        ("<<-E\n  a\n  %{~ for x in y ~}\n    b\n  %{~ endfor ~}\nE\n", r#"(text "  a\n" (for x y "    b\n"))"#),
        ("<<E\n${a ~}\n\n b\nE\n", r#"(text a "\n b\n")"#),
    ]);
    let file = parse_template(&Source::new("t.tpl", "\"a\\n\"\n${b}")).unwrap();
    assert_eq!(tree(&file), r#"(text "\"a\\n\"\n" b)"#);
}

#[test]
fn a_syntax_error_names_its_cause_and_line() {
    for (text, line, words) in [
        ("a {\n  b {\n}\n", 1, "No } closes"),
        ("a = 1\nb = \"x\ny\"\n", 2, "no closing quote"),
        ("a = \"${b\"\n", 1, "Is the } before it missing"),
        ("a = [1,\n2)\n", 1, "on line 2 does not match"),
        ("a = 1\n}\n", 2, "nothing to close"),
        ("a = 'b'", 1, "double quotes"),
        ("a = “b”", 1, "curly quote"),
        ("a =\u{a0}1", 1, "looks like a space"),
        ("a\0 \0=\0", 1, "UTF-16"),
        ("a = 1\rb = 2", 1, "carriage return"),
        ("a = <<E \nx\nE\n", 1, "not even a space"),
        ("a = <<E\nx\n", 1, "only E"),
        ("a = \"C:\\dir\"", 1, "For a backslash"),
        ("a = \"\\ud800\"", 1, "escapes are"),
        ("a = 1, b = 2", 1, "without commas"),
        ("a = 1\na = 2", 2, "already set at test.tf:1"),
        ("a =\n1", 1, "value is missing"),
        ("a = b &&\nc", 1, "parentheses"),
        ("a = b\n? c : d", 2, "parentheses"),
        ("a = b.\nc", 1, "More must follow"),
        ("a = [\n1\n2\n]", 3, "A comma"),
        ("a = [,]", 1, "value is missing"),
        ("a = f(1,,2)", 1, "value is missing"),
        ("a = {b = 1,,}", 1, "comma must follow"),
        ("a = {b}", 1, "KEY = VALUE"),
        ("a = b = c", 1, "use =="),
        ("a = [for]", 1, "Write [for"),
        ("a = b.0.1", 1, "brackets"),
        ("a = b.*.*", 1, "cannot follow"),
        ("a = b.\"c\"", 1, "bare name"),
        ("a = 1.2.3", 1, "in quotes"),
        ("a = \"%{ if b }\"", 1, "endif"),
        ("a = \"%{ fro b in c }\"", 1, "Did you mean \"for\""),
        ("a \"b\"\n{\n}", 1, "on this line"),
        ("a \"${b}\" {}", 1, "plain text"),
        ("a { b {} }", 1, "one argument"),
        ("a {\nb = 1 }", 2, "line of its own"),
        ("\"a\" = 1", 1, "without quotes"),
    ] {
        let errors = parse_body(&Source::new("test.tf", text)).expect_err(text);
        assert!(errors[0].detail.contains(words), "{text}: {errors:?}");
        assert_eq!(errors[0].span.as_ref().unwrap().line(), line, "{text}: {errors:?}");
    }
}

#[test]
fn each_bad_line_is_reported() {
    let errors = parse_body(&Source::new("test.tf", "a {\nb = 1 +\n2\nc = [1 2]\n}\nd = .\n")).unwrap_err();
    assert_eq!(errors.iter().map(|error| error.span.as_ref().unwrap().line()).collect::<Vec<_>>(), [2, 4, 6]);
}

#[test]
fn deep_input_parses_up_to_the_limit_and_is_refused_past_it() {
    for (before, after) in [
        ("(", ")"),
        ("[1, ", "]"),
        ("f(", ")"),
        ("a[", "]"),
        ("{a = ", "}"),
        ("\"${", "}\""),
        ("[for k, v in a : ", " if b]"),
        ("a ? b : ", ""),
        ("a ? ", " : b"),
        ("a + ", ""),
        ("a * b - (", ")"),
        ("", "[*]"),
    ] {
        let parse = |depth| parse_expression(&Source::new("t", before.repeat(depth) + "z" + &after.repeat(depth)));
        let parsed = parse(200).unwrap_or_else(|errors| panic!("{before}: {errors:?}"));
        assert_eq!(parsed.span.range().len(), 200 * (before.len() + after.len()) + 1);
        assert_eq!(parse(MAX_DEPTH + 1).unwrap_err()[0].summary, "Nested too deeply", "{before}");
    }
}

#[test]
fn unary_operators_cannot_overflow_any_stack() {
    for kibibytes in [128, 1100, 2200, 4400] {
        let parse = || parse_expression(&Source::new("t", "[!!!!!".repeat(15) + "a" + &"]".repeat(15))).unwrap_err();
        let thread = std::thread::Builder::new().stack_size(kibibytes << 10).spawn(parse).unwrap();
        assert_eq!(thread.join().unwrap()[0].summary, "Expression too complex");
    }
}

#[test]
fn a_long_chain_keeps_its_precedence() {
    let text = format!("{}z ? 1 : 2", "a * -b - ".repeat(150));
    let product = "(Multiply a -b)";
    let chain = (1..150).fold(product.to_owned(), |left, _| format!("(Subtract {left} {product})"));
    check(&[(&text, &format!("(? (Subtract {chain} z) 1 2)"))]);
}

const FRAGMENTS: [&str; 32] = [
    "a", "1", "é", " ", "\n", "for ", " in ", " if ", "(", ")", "[", "]", "{", "}", "\"", "${", "%{", "~}", "<<-E\n",
    "\nE\n", ",", ".", "...", ":", "::", "?", "=", "=>", "-", "*", "!", "\\",
];

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 5000,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_gives_a_tree_or_an_error_within_it(pieces in prop::collection::vec(prop::sample::select(&FRAGMENTS[..]), 0..9)) {
        let source = Source::new("test.tf", pieces.concat());
        let errors = [parse_expression(&source).err(), parse_template(&source).err(), parse_body(&source).err()];
        for error in errors.into_iter().flatten().flatten() {
            prop_assert!(source.text.get(error.span.unwrap().range()).is_some());
        }
    }
}
