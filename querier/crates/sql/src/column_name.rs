//! The name of a column that has no alias.

use crate::lexer::{Lexer, TokenKind};
use crate::syntax::{Kind, Node};
use crate::{Op, Span};

/// An expression as it is written; a path also loses the quotes around its names.
pub(crate) fn column_name(text: &str, node: &Node) -> String {
    written(text, node.span, is_path(node))
}

/// A piece of a statement without its type annotations, and with one space for each gap or comment.
pub(crate) fn written(text: &str, span: Span, unquote: bool) -> String {
    let mut name = String::with_capacity(span.len());
    let mut tokens = Lexer::new(span.of(text)).flatten();
    let mut end = 0;
    while let Some(token) = tokens.next() {
        if token.is(":") {
            // Each `LIST[` or `MAP[` of an annotation has its `]` after the innermost type.
            let mut open = 0;
            let last = loop {
                match tokens.next() {
                    Some(word) if word.is_any(&["LIST", "MAP"]) => open += tokens.next().map_or(0, |_| 1),
                    word => break tokens.by_ref().take(open).last().or(word),
                }
            };
            end = last.map_or(end, |last| last.span.end);
            continue;
        }
        if token.span.start > end {
            name.push(' ');
        }
        match token.kind {
            TokenKind::Quoted if unquote => name.push_str(&token.unquoted()),
            _ => name.push_str(token.text),
        }
        end = token.span.end;
    }
    name
}

/// What the spellings of one computed column have in common, so that `"COUNT(*)"` finds `count( * )`.
pub(crate) fn loosely(name: &str) -> String {
    name.chars().filter(|c| *c != ' ').map(|c| c.to_ascii_uppercase()).collect()
}

fn is_path(node: &Node) -> bool {
    match &node.kind {
        Kind::Name(_) => true,
        Kind::Op(Op::Call(name)) => name == "[]" && is_path(&node.args[0]),
        _ => false,
    }
}
