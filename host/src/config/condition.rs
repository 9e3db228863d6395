//! A rule's `when`, compiled into a [`Condition`]. CEL looks names up only when it runs, so a
//! [`Checker`] looks them up at load.

use std::sync::{Arc, LazyLock};
use std::thread;

use cel::common::ast::{CallExpr, EntryExpr, Expr, IdedExpr, LiteralValue};
use cel::{Env, Program};

use super::Condition;
use super::error::{ConfigError, Result, closest};
use super::field::Field;

const VARIABLES: [&str; 6] = ["args", "tool", "bot", "person", "initiator", "depth"];

/// The functions and macros worth suggesting.
const FUNCTIONS: &str = "contains startsWith endsWith matches size has all exists exists_one \
                         filter map int double string type";

/// Parsing takes time and stack in proportion to the text.
const MAX_BYTES: usize = 8192;

/// Evaluation recurses as deep as this, on the stack of whichever thread runs the gate.
const MAX_DEPTH: usize = 32;

/// Enough for the parser to reach its own nesting limit, in an unoptimised build too.
const PARSER_STACK: usize = 64 << 20;

static STDLIB: LazyLock<Env> = LazyLock::new(Env::stdlib);

pub(super) fn compile(field: Field) -> Result<Condition> {
    let source = field.filled()?;
    if source.len() > MAX_BYTES {
        let message = format!("`when` is longer than {MAX_BYTES} bytes");
        return Err(field.error(message).help("split it into several rules"));
    }
    let program = parse(source).map_err(|why| {
        field
            .error(format!("`when` is not valid CEL: {why}"))
            .help("write a condition such as \"args.amount < 50 && person == 'ada'\"")
    })?;
    Checker { field, bound: Vec::new() }.check(program.expression(), 0)?;
    Ok(Condition { source: source.to_owned(), program: Arc::new(program) })
}

/// Parses on a thread of its own, so that the caller's stack size does not matter.
fn parse(source: &str) -> std::result::Result<Program, String> {
    let parsed = thread::scope(|scope| {
        let builder = thread::Builder::new().stack_size(PARSER_STACK);
        let parser = builder.spawn_scoped(scope, || STDLIB.compile(source));
        parser
            .map_err(|error| error.to_string())?
            .join()
            .map_err(|_| "the parser failed".to_owned())
    })?;
    parsed.map_err(|errors| {
        let first = errors.errors.first().map_or("", |error| &error.msg);
        if first.contains("Recursion limit") {
            return "it is nested too deeply".to_owned();
        }
        // What follows is a list of the grammar's own token names.
        let first = first.split(" expecting ").next().unwrap_or(first);
        first.trim_start_matches("Syntax error: ").replace("'<EOF>'", "at its end")
    })
}

/// Walks an expression and refuses the names that would fail when it runs.
struct Checker<'a> {
    field: Field<'a>,
    /// The variables of the enclosing comprehensions.
    bound: Vec<&'a str>,
}

impl<'a> Checker<'a> {
    fn check(&mut self, node: &'a IdedExpr, depth: usize) -> Result<()> {
        if depth > MAX_DEPTH {
            let error = self.field.error("`when` is nested too deeply");
            return Err(error.help("split it into several rules"));
        }
        let outer = self.bound.len();
        let children: Vec<&IdedExpr> = match &node.expr {
            Expr::Unspecified | Expr::Literal(_) => Vec::new(),
            Expr::Ident(name) => return self.variable(name),
            Expr::Struct(message) => return Err(self.unknown("type", &message.type_name)),
            Expr::Select(select) => vec![&select.operand],
            Expr::List(list) => list.elements.iter().collect(),
            Expr::Map(map) => (map.entries.iter())
                .flat_map(|entry| match &entry.expr {
                    EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
                    EntryExpr::StructField(field) => vec![&field.value],
                })
                .collect(),
            Expr::Call(call) if is_namespaced(call) => call.args.iter().collect(),
            Expr::Call(call) => {
                self.function(call)?;
                call.target.as_deref().into_iter().chain(&call.args).collect()
            }
            Expr::Comprehension(each) => {
                self.check(&each.iter_range, depth + 1)?;
                self.check(&each.accu_init, depth + 1)?;
                self.bound.extend([each.iter_var.as_str(), &each.accu_var]);
                self.bound.extend(each.iter_var2.as_deref());
                vec![&each.loop_cond, &each.loop_step, &each.result]
            }
        };
        children.into_iter().try_for_each(|child| self.check(child, depth + 1))?;
        self.bound.truncate(outer);
        Ok(())
    }

    fn variable(&self, name: &str) -> Result<()> {
        let is_type = STDLIB.types().find_type(name).is_some();
        if VARIABLES.contains(&name) || self.bound.contains(&name) || is_type {
            return Ok(());
        }
        let help = match closest(name, VARIABLES.iter().chain(&self.bound).copied()) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!(
                "write `args.{name}` for an argument or '{name}' for text; the variables are {}",
                VARIABLES.join(", ")
            ),
        };
        Err(self.unknown("variable", name).help(help))
    }

    fn function(&self, call: &CallExpr) -> Result<()> {
        let name = call.func_name.as_str();
        let is_operator = name.contains(|c: char| !c.is_alphanumeric() && c != '_' && c != '.');
        if is_operator {
            return Ok(());
        }
        let known: Vec<_> = FUNCTIONS.split(' ').collect();
        let is_method = call.target.is_some();
        let arguments = call.args.len() + usize::from(is_method);
        let declared = STDLIB.function(name);
        let fits = declared.into_iter().flat_map(|function| function.overloads()).any(|overload| {
            overload.is_member_function() == is_method && overload.arg_types().len() == arguments
        });
        if !fits && (declared.is_some() || known.contains(&name)) {
            return Err(self.field.error(format!("`{name}` is not called like that")).help(
                "calls look like `size(x)`, `x.startsWith('a')` and `list.exists(x, x > 1)`",
            ));
        }
        if !fits {
            return Err(self.unknown("function", name).suggest(name, &known));
        }
        if let ("matches", Some(Expr::Literal(LiteralValue::String(pattern)))) =
            (name, call.args.last().map(|last| &last.expr))
            && regex::Regex::new(pattern.inner()).is_err()
        {
            return Err(self.field.error("`matches` is given an invalid regular expression"));
        }
        Ok(())
    }

    fn unknown(&self, kind: &str, name: &str) -> ConfigError {
        self.field.error(format!("unknown {kind} `{name}` in `when`"))
    }
}

/// Whether the call is like `optional.of(x)`, whose first word is no variable.
fn is_namespaced(call: &CallExpr) -> bool {
    let Some(Expr::Ident(space)) = call.target.as_ref().map(|target| &target.expr) else {
        return false;
    };
    STDLIB.function(&format!("{space}.{}", call.func_name)).is_some()
}
