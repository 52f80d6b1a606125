"""Where each variable of one file is written and read. The trace follows rows; a rewrite has to follow names."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

import libcst as cst

from leaklint.fix.knowledge import CHANGING_METHODS
from leaklint.fix.shapes import argument, blocks, called, children, is_constant, receiver, root, variable, walk
from leaklint.syntax import ir
from leaklint.syntax.parse import Program

WORD = re.compile(r"[^\W\d]\w*")
_SCOPES = (ir.FunctionDef, ir.ClassDef)
_LOOPS = (ir.For, ir.While)


@dataclass(frozen=True, eq=False)
class Write:
    """A variable is bound to `value` (None if that is no expression of its own), or its object is changed."""

    name: str
    statement: ir.Stmt
    value: ir.Expr | None = None
    change: ir.Node | None = None  # the subscript that is stored to, or the call or statement that changes it


# None stands for what a variable held when its scope was entered: an argument, or nothing.
Reaching = frozenset[Write | None]


class Code:
    def __init__(self, program: Program, own_modules: Collection[str], importers_words: frozenset[str]) -> None:
        self.program = program
        self.text = "\n".join(cell.text for cell in program.document.cells)
        self.words = frozenset(WORD.findall(self.text))
        self.parent: dict[ir.Node, ir.Node] = {}
        self.block: dict[ir.Stmt, ir.Block] = {}
        self.order: dict[ir.Stmt, int] = {}
        self.calls: list[ir.Call] = []
        self.reads: dict[str, list[ir.Expr]] = defaultdict(list)
        self.writes: dict[str, list[Write]] = defaultdict(list)
        self._last_inside: dict[ir.Stmt, int] = {}
        self._rebound_elsewhere: set[str] = set()
        self._importers_words = importers_words
        self._read_unseen = _words_in_magics(program)
        self._flows: dict[tuple[ir.Stmt | None, str], dict[ir.Stmt, Reaching]] = {}
        self._index(program.module.body, None)
        self._add_changes_by_functions(own_modules)
        self.mentions = Counter(each.name for each in self.parent if isinstance(each, ir.Name | ir.Attribute))

    def statement(self, node: ir.Node) -> ir.Stmt:
        while not isinstance(node, ir.Stmt):
            node = self.parent[node]
        return node

    def ancestors(self, node: ir.Node) -> Iterator[ir.Node]:
        while node in self.parent:
            node = self.parent[node]
            yield node

    def scope(self, node: ir.Node) -> ir.Stmt | None:
        return next((each for each in self.ancestors(self.statement(node)) if isinstance(each, _SCOPES)), None)

    def loops(self, node: ir.Node) -> set[ir.Stmt]:
        return {each for each in self.ancestors(self.statement(node)) if isinstance(each, _LOOPS)}

    def position(self, node: ir.Node) -> int:
        return self.order[self.statement(node)]

    def is_inside(self, node: ir.Node, outer: ir.Stmt) -> bool:
        return self.order[outer] <= self.position(node) <= self._last_inside[outer]

    def precedes(self, first: ir.Stmt, node: ir.Node) -> bool:
        """Whether `first` has always run by the time that `node` does."""
        block = self.block[first]
        return self._last_inside[first] < self.position(node) <= self._last_inside[block[-1]]

    def reaching(self, name: str, at: ir.Node) -> Reaching:
        """The writes that may have been the last to this variable when the statement of `at` starts."""
        owner = self._owner(name, at)
        writes = self._writes_in(owner, name)
        if name in self._rebound_elsewhere or any(self.scope(each.statement) is not owner for each in writes):
            return frozenset([*writes, None])
        if owner is not self.scope(at):
            return frozenset(writes) or frozenset([None])
        if (owner, name) not in self._flows:
            found = self._flows[owner, name] = {}
            body = blocks(owner)[0] if owner else self.program.module.body
            self._flow(body, frozenset([None]), {each.statement: each for each in writes}, found)
        return self._flows[owner, name][self.statement(at)]

    def definition(self, read: ir.Node | None) -> Write | None:
        """The one write that this variable's value comes from, if there is just one."""
        if read is None or not variable(read) or read not in self.reads[variable(read)]:
            return None
        found = self.reaching(variable(read), read)
        return next(iter(found)) if len(found) == 1 else None

    def value(self, node: ir.Expr) -> ir.Expr:
        """The expression behind a variable, through any number of plain assignments."""
        seen = set()
        while (write := self.definition(node)) and write.value and write not in seen:
            seen.add(write)
            node = write.value
        return node

    def written(self, name: str, statement: ir.Stmt) -> Write | None:
        return next((each for each in self.writes[name] if each.statement is statement), None)

    def uses(self, write: Write) -> list[ir.Expr]:
        return [read for read in self.reads[write.name] if write in self.reaching(write.name, read)]

    def escapes(self, write: Write) -> bool:
        """Whether the value may be read out of sight: by another method, a magic, another file, or another name."""
        name, scope = write.name, self.scope(write.statement)
        if "." in name or name in self._read_unseen or (scope is None and self.is_read_elsewhere(name)):
            return True
        bindings = [each for each in self._writes_in(self._owner(name, write.statement), name) if not each.change]
        is_shared = not bindings or any(variable(each.value) for each in bindings) or self._is_parameter(name, scope)
        return write.change is not None and (is_shared or self._has_other_name(write, bindings))

    def _has_other_name(self, write: Write, bindings: list[Write]) -> bool:
        """Whether the object went into another variable or a list, as in `frames = [train, test]`."""
        earlier = (each for each in bindings if self.precedes(each.statement, write.statement))
        born = max((self.order[each.statement] for each in earlier), default=0)
        for read in self.reads[write.name]:
            outer = self.parent[read]
            holder = self.parent[outer] if isinstance(outer, ir.Collection | ir.Dictionary) else outer
            if isinstance(holder, ir.Assign) and born < self.order[holder] < self.order[write.statement]:
                return True
        return False

    def is_read_elsewhere(self, name: str) -> bool:
        by_text = any(self.reads[each] for each in ("eval", "exec", "globals", "locals"))
        return by_text or name in self._importers_words or name in self._read_unseen

    def function_of(self, read: ir.Expr) -> ir.FunctionDef | None:
        """The function that was passed this variable, if it still holds that argument."""
        name = variable(read)
        owner = self._owner(name, read) if read in self.reads[name] else None
        is_untouched = self._is_parameter(name, owner) and not self._writes_in(owner, name)
        return owner if is_untouched and isinstance(owner, ir.FunctionDef) else None

    def passed(self, call: ir.Call, function: ir.FunctionDef, parameter: ir.Expr) -> ir.Expr | None:
        names = [each.name for each in function.parameters][isinstance(call.callee, ir.Attribute) :]
        name = variable(parameter)
        return argument(call, names.index(name), name) if name in names else None

    def calls_methods(self, start: ir.Node, end: ir.Node) -> bool:
        """Whether another method of `self` runs from one statement up to a later one."""
        between = (each for each in self.calls if self.position(start) <= self.position(each) < self.position(end))
        return any(variable(each.callee).startswith("self.") for each in between)

    def is_taken(self, name: str) -> bool:
        parameters = (each.name for node in self.order if isinstance(node, ir.FunctionDef) for each in node.parameters)
        return bool(self.reads[name] or self.writes[name]) or name in self._read_unseen or name in parameters

    def writes_between(self, name: str, start: ir.Node, end: ir.Node) -> list[Write]:
        """The writes that may run from the start of one statement to the start of a later one."""
        owner, first, last = self._owner(name, start), self.position(start), self.position(end)
        if self.scope(start) is not self.scope(end):
            last = len(self.order)
        for loop in self.loops(end) - self.loops(start):
            last = max(last, self._last_inside[loop] + 1)
        return [
            each
            for each in self._writes_in(owner, name)
            if first <= self.order[each.statement] < last
            or self.scope(each.statement) not in (owner, self.scope(start))
        ]

    def holds(self, name: str, start: ir.Node, end: ir.Node, *, but: Iterable[ir.Stmt] = ()) -> bool:
        """Whether a variable means the same at both places, leaving aside what the statements `but` do."""
        if name in self._rebound_elsewhere or self._owner(name, start) is not self._owner(name, end):
            return False
        others = {
            getattr(self.scope(each.statement), "name", "")
            for each in self.writes[name]
            if self.scope(each.statement) is not self.scope(start)
        }
        if "." in name and others - {"__init__"} and self.calls_methods(start, end):
            return False
        return {each.statement for each in self.writes_between(name, start, end)} <= set(but)

    def variables_in(self, node: ir.Node) -> list[ir.Expr]:
        return [each for each in walk(node) if isinstance(each, ir.Expr) and each in self.reads.get(variable(each), ())]

    def unchanged(self, node: ir.Node, start: ir.Node, end: ir.Node, *, but: Iterable[ir.Stmt] = ()) -> bool:
        return all(self.holds(variable(each), start, end, but=but) for each in self.variables_in(node))

    def import_path(self, node: ir.Expr) -> str:
        """`numpy.mean` for `np.mean`. Empty for what was not imported."""
        if isinstance(node, ir.Attribute):
            return (owner := self.import_path(node.owner)) and f"{owner}.{node.name}"
        if not isinstance(node, ir.Name):
            return ""
        paths = {imported_as(each.statement, node.name) for each in self.reaching(node.name, node) if each}
        return paths.pop() if len(paths) == 1 else ""

    def library_name(self, node: ir.Node) -> str:
        """The name of the function or class of scikit-learn or imbalanced-learn that this calls, if it does."""
        if not isinstance(node, ir.Call):
            return ""
        path = self.import_path(node.callee)
        if isinstance(node.callee, ir.Name) and not self.writes[node.callee.name]:
            starred = (getattr(each.statement, "module", "") for each in self.writes["*"])
            path = next((f"{each}.{node.callee.name}" for each in starred if each.startswith("sklearn")), "")
        return path.rpartition(".")[2] if path.startswith(("sklearn.", "imblearn.")) else ""

    def writes_import(self, package: str, at: ir.Node) -> bool:
        """Whether something of this package has been imported by then."""
        return any(getattr(each, "module", "").startswith(package) and self.precedes(each, at) for each in self.order)

    def shares(self, name: str, first: ir.Node, second: ir.Node) -> bool:
        return self._owner(name, first) is self._owner(name, second)

    def is_bound(self, name: str, at: ir.Node, read: ir.Node) -> bool:
        """Whether a variable that has a value where it is read has one at another place too."""
        return None not in self.reaching(name, at) or None in self.reaching(name, read)

    def _owner(self, name: str, at: ir.Node) -> ir.Stmt | None:
        scope = self.scope(at)
        while scope and "." not in name and not self._is_local(name, scope):
            scope = self.scope(scope)
        return scope

    def _is_local(self, name: str, scope: ir.Stmt) -> bool:
        bindings = (each for each in self.writes[name] if not each.change)
        return self._is_parameter(name, scope) or any(self.scope(each.statement) is scope for each in bindings)

    def _is_parameter(self, name: str, scope: ir.Stmt | None) -> bool:
        return isinstance(scope, ir.FunctionDef) and any(each.name == name for each in scope.parameters)

    def _writes_in(self, owner: ir.Stmt | None, name: str) -> list[Write]:
        return [each for each in self.writes[name] if self._owner(name, each.statement) is owner]

    def _flow(
        self, block: ir.Block, state: Reaching, writes: dict[ir.Stmt, Write], found: dict[ir.Stmt, Reaching]
    ) -> Reaching:
        for statement in block:
            own = frozenset([writes[statement]]) if statement in writes else None
            if isinstance(statement, (*_LOOPS, ir.Try)):  # any write inside may be the last, on a jump or a new turn
                anywhere = state | {write for at, write in writes.items() if self.is_inside(at, statement)}
                found[statement] = anywhere if isinstance(statement, ir.While) else state
                first, *others = blocks(statement)
                self._flow(first, state if isinstance(statement, ir.Try) else own or anywhere, writes, found)
                for other in others:
                    self._flow(other, anywhere, writes, found)
                state = anywhere
                continue
            found[statement], state = state, own or state
            if isinstance(statement, ir.If | ir.With):
                state = frozenset().union(*[self._flow(each, state, writes, found) for each in blocks(statement)])
            elif isinstance(statement, ir.Return | ir.Jump):
                state = frozenset()
        return state

    def _index(self, block: ir.Block, outer: ir.Stmt | None) -> None:
        for statement in block:
            self.block[statement], self.order[statement] = block, len(self.order)
            if outer:
                self.parent[statement] = outer
            bound = set(self._index_writes(statement))
            for child in children(statement):
                self._index_expression(child, statement, bound, frozenset())
            for inner in blocks(statement):
                self._index(inner, statement)
            self._last_inside[statement] = len(self.order) - 1

    def _index_writes(self, statement: ir.Stmt) -> Iterator[ir.Expr]:
        """Yields the variables that the statement binds and does not read."""
        match statement:
            case ir.Assign(targets=targets, value=value):
                for target in targets:
                    yield from self._bind(target, value, statement)
            case ir.For(target=target):
                yield from self._bind(target, None, statement)
            case ir.With(items=items):
                for _, alias in items:
                    yield from self._bind(alias, None, statement) if alias else ()
            case ir.Update(target=target):
                self._change(target, statement, statement)
            case ir.Delete(targets=targets):
                for target in targets:
                    self._change(target, target, statement)
            case ir.FunctionDef(name=name) | ir.ClassDef(name=name):
                self.writes[name].append(Write(name, statement))
            case ir.Import(module=module, alias=alias_name):
                name = alias_name or module.partition(".")[0]
                self.writes[name].append(Write(name, statement))
            case ir.ImportFrom(names=names):
                for _, name in names:
                    self.writes[name].append(Write(name, statement))
            case ir.Outer(names=declared):
                self._rebound_elsewhere.update(declared)
        if isinstance(statement.origin, cst.Raise | cst.Assert):  # the IR drops their messages
            self._read_unseen.update(WORD.findall(statement.text()))

    def _bind(self, target: ir.Expr, value: ir.Expr | None, statement: ir.Stmt) -> Iterator[ir.Expr]:
        if name := variable(target):
            self.writes[name].append(Write(name, statement, value))
            yield target
        elif isinstance(target, ir.Collection | ir.Starred):
            items = list(children(target))
            values = value.items if isinstance(value, ir.Collection) and len(value.items) == len(items) else None
            for index, item in enumerate(items):
                yield from self._bind(item, values[index] if values else None, statement)
        else:
            self._change(target, target, statement)

    def _change(self, changed: ir.Expr, change: ir.Node, statement: ir.Stmt) -> None:
        if name := variable(root(changed)):
            self.writes[name].append(Write(name, statement, change=change))

    def _index_expression(self, node: ir.Expr, parent: ir.Node, bound: set[ir.Expr], hidden: frozenset[str]) -> None:
        self.parent[node] = parent
        if name := variable(node):
            if node not in bound and name not in hidden:
                self.reads[name].append(node)
            self.parent.update(dict.fromkeys(children(node), node))
            return
        inner = hidden
        match node:
            case ir.Lambda(parameters=parameters):
                inner |= {each.name for each in parameters}
                if isinstance(parent, ir.Assign):  # it may be called at any time
                    self._read_unseen.update(map(variable, walk(node)))
            case ir.Comprehension(clauses=clauses):
                inner |= {variable(each) for clause in clauses for each in walk(clause.target)}
            case ir.Walrus(name=name):
                self.writes[name].append(Write(name, self.statement(node)))
            case ir.Call():
                self.calls.append(node)
                self._index_call(node)
        for child in children(node):
            is_outside = isinstance(node, ir.Comprehension) and child is node.clauses[0].iterable
            self._index_expression(child, node, bound, hidden if is_outside else inner)

    def _index_call(self, call: ir.Call) -> None:
        statement, owner = self.statement(call), receiver(call)
        in_place = (flag := argument(call, None, "inplace")) and not is_constant(flag, False)
        is_module = owner and any(imported_as(each.statement, each.name) for each in self.writes[variable(root(owner))])
        if called(call) == "shuffle" and isinstance(statement, ir.Evaluate) and call.args:
            self._change(call.args[0], call, statement)
        elif owner and not is_module and (in_place or (variable(owner) and called(call) in CHANGING_METHODS)):
            self._change(owner, call, statement)

    def _add_changes_by_functions(self, own_modules: Collection[str]) -> None:
        """A function changes its arguments if this file shows that it does, or if it is the project's and is
        called for its effect."""
        changing = {
            scope.name
            for writes in list(self.writes.values())
            for each in writes
            if each.change and isinstance(scope := self.scope(each.statement), ir.FunctionDef)
            if self._is_parameter(each.name, scope) and None in self.reaching(each.name, each.statement)
        }
        for call in self.calls:
            statement = self.statement(call)
            is_unread = isinstance(self.parent[call], ir.Evaluate) and any(
                set(getattr(each.statement, "module", "?").split(".")) & set(own_modules)
                for each in self.writes[variable(root(call))]
            )
            for given in children(call) if is_unread or called(call) in changing else ():
                if given is not call.callee and variable(given) and not self.written(variable(given), statement):
                    self._change(given, call, statement)
        self._flows.clear()


def imported_as(statement: ir.Stmt, name: str) -> str:
    """The dotted path that an import gives this name to."""
    match statement:
        case ir.Import(module=module, alias=alias):
            return module if alias else module.partition(".")[0]
        case ir.ImportFrom(module=module, names=names, level=0):
            return next((f"{module}.{original}" for original, bound in names if bound == name), "")
    return ""


def _words_in_magics(program: Program) -> set[str]:
    return {
        word
        for tree in program.trees
        for written, parsed in zip(tree.cell.text.split("\n"), tree.code.split("\n"), strict=False)
        if written != parsed
        for word in WORD.findall(written)
    }
