package sqlrewrite

import (
	"fmt"
	"math/bits"
	"strings"

	"riffle/internal/ast"
	"riffle/internal/sqlerr"
	"riffle/shardmap"
)

// maxExpansions bounds how deep Riffle's functions nest, since each may repeat its argument.
const maxExpansions = 4

// expansions run in this order. The statement is read again after each one that edits it.
var expansions = []func(*planner) edits{
	(*planner).expandCalls,
	(*planner).fixClocks,
	(*planner).expandConsole,
	(*planner).joinClauses,
	(*planner).hoistPaging,
	(*planner).countPages,
	(*planner).countApart,
	(*planner).countSkipped,
	(*planner).copyCTEs,
	(*planner).keyAddresses,
	(*planner).nameAliasedKeys,
	(*planner).selectSets,
	(*planner).spreadRowKeys,
	(*planner).countByColumn,
	(*planner).sinkLimits,
	(*planner).keepNullGroups,
	(*planner).breakTies,
	(*planner).keepFinalSorts,
	(*planner).keepTies,
	(*planner).widenSets,
	(*planner).avoidBareLookups,
	(*planner).keepSigns,
	(*planner).spellZeroDateTests,
	(*planner).spellNullTests,
	(*planner).keepTruths,
	(*planner).keepFractions,
	(*planner).testFractions,
	(*planner).keepStringsApart,
	(*planner).keepListedBytes,
	(*planner).keepLateralJoins,
	(*planner).shieldSoughtColumns,
	(*planner).keepOwnConditions,
	(*planner).sortRepeatedGroups,
	(*planner).guardDistinctSums,
	(*planner).admitNulls,
	(*planner).unshareSets,
	(*planner).hideShardSizes,
}

// expand reads a statement, and writes out in plain SQL all that can be: Riffle's id functions,
// the values of the session, and the keys that break ties. What follows sees ordinary SQL.
func expand(request *Request) (*planner, error) {
	request.console = consoleUses{}
	p, err := read(request, request.Shape)
	for _, step := range expansions {
		for round := 0; err == nil; round++ {
			changes := step(p)
			if p.err != nil {
				return nil, p.err
			} else if len(changes) == 0 {
				break
			} else if round == maxExpansions {
				return nil, sqlerr.New(sqlerr.PastLimit, "Riffle's functions are nested more than %d deep", maxExpansions)
			}
			text, before := p.render(p.whole(), changes), p
			if before.err != nil {
				return nil, before.err
			} else if p, err = read(request, text); err == nil {
				p.viewGates = before.viewGates
			}
		}
	}
	return p, err
}

func (p *planner) expandCalls() (changes edits) {
	for _, e := range p.calls {
		if text := p.expansion(e); text != "" && e.End <= p.end {
			changes.replace(e.Span, text)
		} else if text = p.notedSetting(e); text != "" {
			changes.replace(e.Args[0].Span, text)
		}
	}
	for _, b := range p.blocks {
		if b.sel != nil && b.sel.Head.Empty() && b.sel.End <= p.end {
			changes.replace(b.sel.Span, "SELECT * FROM "+p.source(b.sel.FromList))
		}
	}
	return changes
}

// notedSetting gives what stands for a call's first argument, if that names a setting which the text does not show.
func (p *planner) notedSetting(call *ast.Expr) string {
	if call.Kind != ast.Call || len(call.Args) == 0 || call.End > p.end {
		return ""
	} else if _, known := p.stringLiteral(call.Args[0]); known {
		return ""
	}
	return p.Dialect.NoteSetting(call.Op, p.source(call.Args[0].Span))
}

var sessionNumbers = map[string]Number{"last_insert_id": LastInsertID, "found_rows": FoundRows, "row_count": RowCount,
	"connection_id": ConnectionID, "@@autocommit": Autocommit, "@@last_insert_id": LastInsertID, "@@identity": LastInsertID}

var withoutScope = strings.NewReplacer("@@session.", "@@", "@@local.", "@@")

func (p *planner) expansion(e *ast.Expr) string {
	name := withoutScope.Replace(strings.ToLower(e.Op))
	if number, ofSession := sessionNumbers[name]; ofSession && p.traits.SessionNumbers && len(e.Args) == 0 && e.Names == nil {
		// Both forms have 64 bits whatever the value, as the function has; the first is unsigned.
		if number == LastInsertID || number == ConnectionID {
			return "(" + number.marker() + " | 0)"
		}
		return "(" + number.marker() + " + 0 * 9999999999)"
	}
	if name != "riffle_slot" && name != "riffle_time" && name != "riffle_time_order" {
		return ""
	} else if len(e.Args) != 1 {
		p.fail(sqlerr.New(undefinedFunction, "%s takes one argument", name).WithHint("pass it an id"))
		return ""
	}
	id, layout := p.Dialect.Cast(p.source(e.Args[0].Span), AsBigint), p.Schema.Map.Layout
	if name == "riffle_slot" {
		return p.Dialect.Cast(slotSQL(id, layout), AsBigint)
	}
	time, hasTime := layout.Field(shardmap.TimeField)
	if !hasTime {
		p.fail(sqlerr.Refuse("cannot run "+name, "the id layout "+layout.String()+" has no time field",
			"sort by a column that holds the time"))
		return ""
	} else if name == "riffle_time" {
		return p.Dialect.TimeFromMillis(fmt.Sprintf("(%s + %d)", fieldSQL(id, time), layout.EpochMillis()))
	}
	// The time moves to the front, and the other bits keep their order behind it.
	others := bits.Len64(uint64(layout.MaxID())) - time.Width
	return p.Dialect.Cast(fmt.Sprintf("((%s << %d) | ((%s >> %d) << %d) | (%s & %d))",
		fieldSQL(id, time), others, id, time.Shift+time.Width, time.Shift, id, int64(1)<<time.Shift-1), AsBigint)
}

// lockHolder lets IS_USED_LOCK give the session its own CONNECTION_ID(), which is Riffle's. It gives "" for any other expression.
func (p *planner) lockHolder(e *ast.Expr) string {
	if !p.traits.SessionNumbers || e.Kind != ast.Call || e.Op != "is_used_lock" || e.End > p.end {
		return ""
	}
	return fmt.Sprintf("IF(%[1]s = @@pseudo_thread_id, %s + 0, %[1]s)", p.source(e.Span), ConnectionID.marker())
}

const undefinedFunction = "42883"

func fieldSQL(id string, f shardmap.Field) string {
	return fmt.Sprintf("((%s >> %d) & %d)", id, f.Shift, f.Max())
}

func slotSQL(id string, layout shardmap.Layout) string {
	slot, _ := layout.Field(shardmap.SlotField)
	if !layout.SlotLeads() {
		return fieldSQL(id, slot)
	}
	return fmt.Sprintf("CASE WHEN %s < 0 THEN 0 WHEN %s > %d THEN %d ELSE %s END", id, id, layout.MaxID(), slot.Max(), fieldSQL(id, slot))
}
