package sqlrewrite

import (
	"riffle/internal/ast"
	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqltext"
)

// setSequences lists the constants that name the sequences which a statement sets, or is nil if some name is computed.
func (p *planner) setSequences() (names []Operand) {
	for _, call := range p.calls {
		if call.Kind != ast.Call || p.function(call.Op).effects&catalog.SetsSequence == 0 || len(call.Args) == 0 {
			continue
		}
		e := call.Args[0].Bare()
		for e.Kind == ast.Cast {
			e = e.Args[0].Bare()
		}
		name, constant := p.operand(e)
		if !constant {
			return nil
		}
		names = append(names, name)
	}
	return names
}

// SequenceNames lists the words among which is the name of each sequence that the statement sets. nil is any sequence.
func (p *Plan) SequenceNames(v *Values) (words []string) {
	for _, name := range p.sequences {
		text := v.Portable(v.Scalar(name))
		if text.Kind != db.Text {
			return nil
		}
		words = append(words, sqltext.Mentions(string(text.Bytes))...)
	}
	return words
}
