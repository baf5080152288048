// Package headstart reads the shell commands that start a head: where they start Ray, and where tidelog.
package headstart

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Span is a part of a command, in byte offsets.
type Span struct{ From, To int }

// A word is one argument. Its text has lost its quotes, and its source has not.
type word struct {
	Span
	text, source string
}

// A call is one simple command.
type call struct {
	// statement includes the call's redirections.
	statement      Span
	assigns, words []word
	// outer has the words of the commands in whose quotes this one stands.
	outer []word
	// prelude has the commands before this one that shape its environment.
	prelude []string
	// last says that no command follows this one, and that the shell waits for it.
	last bool
}

// callsIn returns the simple commands of a script, also those in quotes that it hands to another shell.
func callsIn(script string) (calls []call, err error) {
	err = scope{script: script, calls: &calls, outermost: true}.read()
	return calls, err
}

// A scope is a list of statements that is being read. What a branch or a subshell sets may not hold for the commands
// after it, so each gets a copy.
type scope struct {
	script string
	// base is the offset of script in the whole command.
	base      int
	outermost bool
	outer     []word
	prelude   []string
	calls     *[]call
}

func (s scope) read() error {
	file, err := syntax.NewParser().Parse(strings.NewReader(s.script), "")
	if err == nil && len(file.Stmts) > 0 {
		s.outermost = s.outermost && !file.Stmts[len(file.Stmts)-1].Background
		s.readStatements(file.Stmts)
	}
	return err
}

func (s scope) readStatements(statements []*syntax.Stmt) {
	straight := straightPath(statements)
	for i, statement := range straight {
		inner := s
		inner.outermost = false
		switch command := statement.Cmd.(type) {
		case nil:
		case *syntax.CallExpr:
			c := s.callOf(statement, command)
			c.last = s.outermost && i == len(straight)-1
			*s.calls = append(*s.calls, c)
			inner.readQuoted(c)
		default:
			inner.readCompound(command)
		}
		if s.shapes(statement) {
			s.prelude = append(slices.Clip(s.prelude), s.wordOf(statement.Cmd).source)
		}
	}
}

func (s scope) readCompound(command syntax.Command) {
	syntax.Walk(command, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Subshell:
			s.readStatements(node.Stmts)
		case *syntax.Block:
			s.readStatements(node.Stmts)
		case *syntax.IfClause:
			s.readStatements(slices.Concat(node.Cond, node.Then))
			if node.Else != nil {
				s.readCompound(node.Else)
			}
		case *syntax.Stmt:
			s.readStatements([]*syntax.Stmt{node})
		default:
			return true
		}
		return false
	})
}

func (s scope) wordOf(node syntax.Node) word {
	from, to := int(node.Pos().Offset()), int(node.End().Offset())
	source := s.script[from:to]
	return word{Span{s.base + from, s.base + to}, withoutQuotes.Replace(source), source}
}

func (s scope) callOf(statement *syntax.Stmt, command *syntax.CallExpr) call {
	c := call{statement: s.wordOf(command).Span, outer: s.outer, prelude: s.prelude}
	for _, redirect := range statement.Redirs {
		c.statement.To = max(c.statement.To, s.wordOf(redirect).To)
	}
	for _, assign := range command.Assigns {
		c.assigns = append(c.assigns, s.wordOf(assign))
	}
	for _, argument := range command.Args {
		c.words = append(c.words, s.wordOf(argument))
	}
	return c
}

var withoutQuotes = strings.NewReplacer(`"`, "", `'`, "")

// straightPath returns the statements that run one after another, with those that && joins taken apart.
func straightPath(statements []*syntax.Stmt) (straight []*syntax.Stmt) {
	for _, statement := range statements {
		if joined, ok := statement.Cmd.(*syntax.BinaryCmd); ok && joined.Op == syntax.AndStmt {
			straight = append(straight, straightPath([]*syntax.Stmt{joined.X, joined.Y})...)
		} else {
			straight = append(straight, statement)
		}
	}
	return straight
}

var shapers = []string{"source", ".", "cd", "eval", "module", "unset", "workon"}

// shapes reports whether a statement changes the variables or the directory of the shell, and starts nothing.
func (s scope) shapes(statement *syntax.Stmt) bool {
	if statement.Cmd == nil {
		return false
	}
	source := s.wordOf(statement.Cmd).source
	if strings.Contains(source, "ray start") || strings.Contains(source, "tidelog run") {
		return false
	}
	switch command := statement.Cmd.(type) {
	case *syntax.DeclClause:
		return true
	case *syntax.BinaryCmd:
		return command.Op == syntax.OrStmt && s.shapes(command.X)
	case *syntax.CallExpr:
		words := strings.Fields(source)
		activates := len(words) > 1 && words[1] == "activate"
		return len(command.Args) == 0 || activates || slices.Contains(shapers, words[0]) || source == "set -a"
	}
	return false
}

var shells = []string{"bash", "sh", "zsh", "su", "eval", "tmux", "screen"}

// readQuoted reads the scripts that a call hands to a shell.
func (s scope) readQuoted(c call) {
	if !slices.ContainsFunc(c.words, func(w word) bool { return slices.Contains(shells, path.Base(w.text)) }) {
		return
	}
	s.outer = slices.Concat(s.outer, c.words)
	for _, w := range c.words {
		last := len(w.source) - 1
		if last > 0 && w.source[0] == w.source[last] && strings.ContainsRune(`"'`, rune(w.source[0])) {
			s.script, s.base = w.source[1:last], w.From+1
			_ = s.read() // not every quoted word is a script
		}
	}
}

// run returns where the call runs a program with a subcommand, also behind a wrapper such as nohup, or -1.
func (c call) run(program, subcommand string) int {
	for at := range len(c.words) - 1 {
		if path.Base(c.words[at].text) == program && c.words[at+1].text == subcommand && !c.onlyMentions() {
			return at
		}
	}
	return -1
}

func (c call) onlyMentions() bool {
	return slices.Contains([]string{"echo", "printf", "logger", ":"}, c.words[0].text)
}

func (c call) has(flag string) bool {
	return slices.ContainsFunc(c.words, func(w word) bool { return w.text == flag })
}

// A flag is an option with its value, written as one word or as two.
type flag struct {
	Span
	value word
}

func (c call) flags(name string) (found []flag) {
	for i, w := range c.words {
		if value, joined := strings.CutPrefix(w.text, name+"="); joined {
			found = append(found, flag{w.Span, word{text: value, source: strings.Replace(w.source, name+"=", "", 1)}})
		} else if w.text == name && i+1 < len(c.words) {
			found = append(found, flag{Span{w.From, c.words[i+1].To}, c.words[i+1]})
		}
	}
	return found
}

// lastValue returns the value that counts for a flag, which is empty if the flag is not given.
func (c call) lastValue(name string) word {
	given := c.flags(name)
	if len(given) == 0 {
		return word{}
	}
	return given[len(given)-1].value
}
