//! Lowers the parsed outline of an expression to our tree, reading each operand back from its tokens.

use std::iter::Peekable;

use hcl::edit::Decorated;
use hcl::edit::expr::{Expression, ForExpr, TraversalOperator, UnaryOperator};

use super::lexer::Kind;
use super::outline::{MAX_OPERATORS, Outline, ends_operand};
use super::template::Style;
use super::{Parsed, Parser, Run, SyntaxError};
use crate::Str;
use crate::config::syntax::{Access, Expr, ExprKind, For, Operator};
use crate::value::{Number, Type, Value};

type Steps<'a> = Peekable<std::slice::Iter<'a, Decorated<TraversalOperator>>>;

impl Parser<'_> {
    /// Line breaks in the run mean nothing: where they end an expression, the caller has split at them.
    pub(super) fn expression(&self, run: Run) -> Parsed<Expr> {
        let mut words = self.words(run.clone());
        match (words.next(), words.next()) {
            (None, _) => {
                let detail = "A value is missing here. If it is on the next line, start it on this one.";
                return Err(SyntaxError::new(self.bytes(&run), "Expression expected", detail));
            }
            (Some(only), None) if self.is_operand(only) => return self.deeper(1, only, || self.operand(only)),
            _ => {}
        }
        let mut outline = self.outline(run.clone(), false);
        let is_operator = |tokens: &&Run| matches!(self.kind(tokens.start), Some(Kind::Operator(_)));
        if outline.pieces.iter().filter(is_operator).count() > MAX_OPERATORS {
            if let Some(chain) = self.long_chain(&run) {
                return chain;
            }
            outline = self.outline(run, true);
        }
        let parsed = crate::config::syntax::with_stack(|| self.parse_outline(&outline))?;
        self.lower(&parsed, &outline)
    }

    fn is_operand(&self, token: usize) -> bool {
        match self.tokens[token].kind {
            Kind::Name | Kind::Number | Kind::OpenQuote | Kind::OpenHeredoc => true,
            Kind::OpenBrace => !self.opens_for(token),
            _ => false,
        }
    }

    /// Joins the operands of the loosest operators from the left, where they are too many for one outline.
    fn long_chain(&self, run: &Run) -> Option<Parsed<Expr>> {
        let words: Vec<_> = self.words(run.clone()).map(|token| (token, self.tokens[token].kind)).collect();
        if words.iter().any(|(_, kind)| *kind == Kind::Question) {
            return None;
        }
        let binary = words.windows(2).filter_map(|pair| match *pair {
            [(_, before), (token, Kind::Operator(operator))] if ends_operand(before) => Some((token, operator)),
            _ => None,
        });
        let loosest = binary.clone().map(|(_, operator)| binding_power(operator)).min()?;
        let cuts: Vec<_> = binary.filter(|(_, operator)| binding_power(*operator) == loosest).collect();
        let ends = cuts.iter().skip(1).map(|(token, _)| *token).chain([run.end]);
        Some(self.deeper(cuts.len(), run.start, || {
            cuts.iter().zip(ends).try_fold(self.expression(run.start..cuts[0].0)?, |left, (&(token, operator), end)| {
                let kind = ExprKind::Binary(Box::new(left), operator, Box::new(self.expression(token + 1..end)?));
                Ok(Expr { kind, span: self.span(&(run.start..end)) })
            })
        }))
    }

    fn lower(&self, node: &Expression, outline: &Outline) -> Parsed<Expr> {
        let pieces = Outline::locate(node);
        let tokens = outline.tokens(&pieces);
        if matches!(node, Expression::Variable(_)) {
            return self.expression(tokens);
        }
        let kind = self.deeper(1, tokens.start, || self.lower_kind(node, outline, pieces))?;
        Ok(Expr { kind, span: self.span(&tokens) })
    }

    fn lower_kind(&self, node: &Expression, outline: &Outline, pieces: Run) -> Parsed<ExprKind> {
        let lower = |node| self.lower(node, outline);
        let boxed = |node| lower(node).map(Box::new);
        Ok(match node {
            Expression::Array(items) => ExprKind::Tuple(items.iter().map(lower).collect::<Parsed<_>>()?),
            Expression::Parenthesis(inner) => ExprKind::Wrapped(boxed(inner.inner())?),
            Expression::UnaryOp(unary) => match unary.operator.value() {
                UnaryOperator::Neg => ExprKind::Negate(boxed(&unary.expr)?),
                UnaryOperator::Not => ExprKind::Not(boxed(&unary.expr)?),
            },
            Expression::BinaryOp(binary) => {
                let token = outline.pieces[Outline::locate(&binary.operator).start].start;
                let Some(Kind::Operator(operator)) = self.kind(token) else { unreachable!("operators are not masked") };
                ExprKind::Binary(boxed(&binary.lhs_expr)?, operator, boxed(&binary.rhs_expr)?)
            }
            Expression::Conditional(choice) => ExprKind::Conditional(Box::new([
                lower(&choice.cond_expr)?,
                lower(&choice.true_expr)?,
                lower(&choice.false_expr)?,
            ])),
            Expression::FuncCall(call) => {
                let parts = pieces.step_by(2).take(call.name.namespace.len() + 1);
                let parts = parts.map(|piece| self.name(&outline.pieces[piece])).collect::<Parsed<Vec<_>>>()?;
                let arguments = call.args.iter().map(lower).collect::<Parsed<_>>()?;
                ExprKind::Call { name: parts.join("::").into(), arguments, expand: call.args.expand_final() }
            }
            Expression::Traversal(traversal) => {
                let steps = self.steps(&mut traversal.operators.iter().peekable(), outline)?;
                ExprKind::Traverse(boxed(&traversal.expr)?, steps)
            }
            Expression::ForExpr(each) => ExprKind::For(Box::new(self.for_expression(each, outline)?)),
            _ => unreachable!("an outline masks every literal, template and object"),
        })
    }

    fn for_expression(&self, each: &ForExpr, outline: &Outline) -> Parsed<For> {
        let lower = |node| self.lower(node, outline);
        let name = |ident| self.name(&outline.tokens(&Outline::locate(ident)));
        Ok(For {
            key_name: each.intro.key_var.as_ref().map(name).transpose()?,
            value_name: name(&each.intro.value_var)?,
            collection: lower(&each.intro.collection_expr)?,
            key: each.key_expr.as_ref().map(lower).transpose()?,
            value: lower(&each.value_expr)?,
            group: each.grouping,
            condition: each.cond.as_ref().map(|condition| lower(&condition.expr)).transpose()?,
        })
    }

    /// `[*]` takes all the steps after it, and `.*` only those written with a dot.
    fn steps(&self, rest: &mut Steps<'_>, outline: &Outline) -> Parsed<Vec<Access>> {
        let mut steps = Vec::new();
        while let Some(step) = rest.next() {
            let tokens = outline.tokens(&Outline::locate(step));
            steps.push(match step.value() {
                TraversalOperator::Index(key) => Access::Index(self.lower(key, outline)?),
                TraversalOperator::FullSplat(_) => {
                    Access::Splat(self.deeper(1, tokens.start, || self.steps(rest, outline))?, self.span(&tokens))
                }
                TraversalOperator::AttrSplat(_) => {
                    let is_dotted = |next: &&Decorated<TraversalOperator>| {
                        matches!(next.value(), TraversalOperator::GetAttr(_) | TraversalOperator::AttrSplat(_))
                    };
                    let dotted = std::iter::from_fn(|| rest.next_if(is_dotted));
                    let dotted = dotted.map(|next| self.dotted_step(next, outline)).collect::<Parsed<_>>()?;
                    Access::Splat(dotted, self.span(&tokens))
                }
                _ => self.dotted_step(step, outline)?,
            });
        }
        Ok(steps)
    }

    fn dotted_step(&self, step: &Decorated<TraversalOperator>, outline: &Outline) -> Parsed<Access> {
        let pieces = Outline::locate(step);
        let last = &outline.pieces[pieces.end - 1];
        match self.tokens[last.start].kind {
            Kind::Number if self.text(last.start).contains('.') => {
                Err(self.error(last.start, "Invalid index", "Write chained indexes in brackets, as in a[0][1]."))
            }
            Kind::Number => self.operand(last.start).map(Access::Index),
            Kind::Operator(_) => Err(self.error(last.start, "Nested splat", "A .* cannot follow another. Use [*].")),
            _ => Ok(Access::Attribute(self.name(last)?, self.span(&outline.tokens(&pieces)))),
        }
    }

    pub(super) fn name(&self, tokens: &Run) -> Parsed<Str> {
        if tokens.len() == 1 && self.kind(tokens.start) == Some(Kind::Name) {
            return Ok(self.text(tokens.start).into());
        }
        Err(SyntaxError::new(self.bytes(tokens), "Name expected", "Only a bare name may stand here."))
    }

    fn operand(&self, token: usize) -> Parsed<Expr> {
        let span = self.span(&self.whole(token));
        let kind = match (self.tokens[token].kind, self.text(token)) {
            (Kind::OpenQuote, _) => return self.template(self.inside(token), Style::Quoted, span),
            (Kind::OpenHeredoc, opening) => {
                let style = if opening.starts_with("<<-") { Style::Indented } else { Style::Verbatim };
                return self.template(self.inside(token), style, span);
            }
            (Kind::OpenBrace, _) => ExprKind::Object(self.object(token)?),
            (Kind::Number, digits) => match Number::parse(digits) {
                Some(number) => ExprKind::Literal(number.into()),
                None if Number::is_out_of_range(digits) => {
                    let detail =
                        format!("It is past the limit of {}. If this is text, put it in quotes.", Number::RANGE);
                    return Err(self.error(token, "Invalid number", detail));
                }
                None => return Err(self.error(token, "Invalid number", "If this is text, put it in quotes.")),
            },
            (_, "null") => ExprKind::Literal(Value::null(Type::Dynamic)),
            (_, "true") => ExprKind::Literal(true.into()),
            (_, "false") => ExprKind::Literal(false.into()),
            (_, name) => ExprKind::Name(name.into()),
        };
        Ok(Expr { kind, span })
    }

    fn object(&self, open: usize) -> Parsed<Vec<(Expr, Expr)>> {
        let mut items = Vec::new();
        for item in self.split(self.inside(open), &[Kind::Comma, Kind::Newline]) {
            if !item.is_empty() {
                items.push(self.object_item(item)?);
            } else if self.kind(item.end) == Some(Kind::Comma) {
                return Err(self.error(item.end, "Unexpected comma", "A comma must follow an item on its line."));
            }
        }
        Ok(items)
    }

    fn object_item(&self, item: Run) -> Parsed<(Expr, Expr)> {
        let mut questions = 0_usize;
        let separator = self.outermost(item.clone()).find(|&token| match self.tokens[token].kind {
            Kind::Colon if questions > 0 => {
                questions -= 1;
                false
            }
            kind => {
                questions += usize::from(kind == Kind::Question);
                matches!(kind, Kind::Assign | Kind::Colon)
            }
        });
        let Some(separator) = separator else {
            let detail = "Write KEY = VALUE. To spread a value over several lines, put it in parentheses.";
            return Err(SyntaxError::new(self.bytes(&item), "Invalid object item", detail));
        };
        let key = item.start..separator;
        let key = match self.name(&key) {
            Ok(name) => Expr { kind: ExprKind::Literal(Value::string(name)), span: self.span(&key) },
            Err(_) => self.expression(key)?,
        };
        Ok((key, self.expression(separator + 1..item.end)?))
    }
}

fn binding_power(operator: Operator) -> u8 {
    match operator {
        Operator::Or => 0,
        Operator::And => 1,
        Operator::Equal | Operator::NotEqual => 2,
        Operator::Less | Operator::LessOrEqual | Operator::Greater | Operator::GreaterOrEqual => 3,
        Operator::Add | Operator::Subtract => 4,
        Operator::Multiply | Operator::Divide | Operator::Modulo => 5,
    }
}
