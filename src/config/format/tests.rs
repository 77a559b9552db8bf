//! Layout, as pairs of what is written and what it becomes.

use super::format;
use crate::diagnostic::Source;

#[test]
fn files_take_the_canonical_layout_and_keep_it() {
    for (written, canonical) in [
        ("a=1\nlong  =2 # x\nb=[\n1,\n]\n\n\nc=3", "a    = 1\nlong = 2 # x\nb = [\n  1,\n]\n\n\nc = 3"),
        ("a = 1 # x\né = \"é\" // y \n# z\n", "a = 1   # x\né = \"é\" // y \n# z\n"),
        (
            "r a \"b\"{\n\tc=f( {\nd:- 1-2\n} )[ 0 ] . e\n  }\n",
            "r \"a\" \"b\" {\n  c = f({\n    d : -1 - 2\n  })[0].e\n}\n",
        ),
        ("a=[for k,v in[1]:! v?{}:{b=p::q::f(v ...)}]\n", "a = [for k, v in [1] : !v ? {} : { b = p::q::f(v...) }]\n"),
        (
            "a=<<-E\n   ${ b }  %{ if c ~} \n%{endif}\n E\nbb=1\n",
            "a  = <<-E\n   ${b}  %{if c~} \n%{endif}\n E\nbb = 1\n",
        ),
        ("\u{feff}a {\r\nb=1 # c\r\n  \r\n}\r\n", "a {\r\n  b = 1 # c\r\n\r\n}\r\n"),
        ("a = \"${ b }\"\nc = [\"${d}\"]\ne = \"${f}g\"\n", "a = b\nc = [\"${d}\"]\ne = \"${f}g\"\n"),
        ("a = \"${\nb ?\nc : d\n}\"\n", "a = (b ?\nc : d)\n"),
        (
            "variable v {\ntype = \"map\"\n}\nvariable w { type = set }\n",
            "variable \"v\" {\n  type = map(string)\n}\nvariable \"w\" { type = set(any) }\n",
        ),
        ("a { \n} \t", "a {\n}  "),
        // `tofu fmt` breaks these.
        ("a = \"${(b) +\n(c)}\"\n", "a = ((b) +\n(c))\n"),
        ("a = \"${ # b\nc}\"\n", "a = \"${ # b\nc}\"\n"),
        ("a = b.0 .1\n", "a = b.0. 1\n"),
    ] {
        assert_eq!(format(&Source::new("a.tf", written)).unwrap(), canonical);
        assert_eq!(format(&Source::new("a.tf", canonical)).unwrap(), canonical);
    }
}

#[test]
fn a_syntax_error_is_not_formatted() {
    assert_eq!(format(&Source::new("a.tf", "a = 1 +\n")).unwrap_err()[0].summary, "Incomplete expression");
}
