// Package sqlrewrite plans statements: which shards each needs, and what SQL they get. It does no I/O.
//
// A plan is made from a statement's shape, so it serves every statement that differs only in its values.
// Any statement whose tables need one shard is routed there as it is. The rest of the plan is for the other cases.
package sqlrewrite

import (
	"slices"

	"riffle/internal/ast"
	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlparse"
	"riffle/internal/sqltext"
	"riffle/shardmap"
)

// Request is all that a plan depends on.
type Request struct {
	Shape    string
	Schema   *shardmap.Schema
	Settings *db.Settings
	Dialect  Dialect
	// IsTemporary reports whether the session has a temporary table of this name. It may be nil.
	IsTemporary func(name string) bool
	// TemporaryColumns has the columns of those that must be gathered, by their names in Read.Temporary.
	TemporaryColumns map[string][]string
	Options          Options
	// Console may be nil, which leaves the schema riffle to the shards.
	Console *Console

	console consoleUses
	// inPolicy says that the text is a policy's condition, which is judged by itself.
	inPolicy bool
}

// Options choose among the ways to read across shards.
type Options struct {
	// Cautious leaves out what may turn out not to work: sending a subquery's rows along, and splitting averages.
	Cautious bool
	// Isolated gathers reference and unlisted tables too, so that the last step needs nothing of the client's transaction.
	Isolated bool
	// Stored gathers only the columns of tables, for a query with a value whose type cannot leave its shard.
	Stored bool
	// Apart gives each reader of a CTE a copy of its own, so that no input is read twice.
	Apart bool
	// OneClock takes the time from Values, and not from each shard.
	OneClock bool
}

// Place is where something runs.
type Place struct {
	// Split says that it runs on the shards that hold Need.
	Split bool
	Need  *Need
	// First says that it needs the first shard. Catalog says only that it should see the same shard each time.
	First, Catalog bool
}

// Plan is how to run a statement. It is safe for concurrent use.
type Plan struct {
	Place
	Effects catalog.Effects
	// Assigns are the variables and settings that it is seen to change.
	Assigns []string
	// Route is its text for one shard; nil is the statement as written.
	Route *Template
	// Bound is the same with its literals as parameters, or nil if some must stay in the text.
	Bound *Template
	// Described is a text with the statement's own parameters and columns; nil is the statement as written.
	Described *Template
	// Afresh says that no shard may keep it prepared.
	Afresh bool
	// CountsRows is SQL_CALC_FOUND_ROWS.
	CountsRows bool
	// Offset is its OFFSET, on an engine whose FOUND_ROWS() counts the rows that were skipped.
	Offset *Bound
	// Typing are the values that its types may depend on.
	Typing []sqltext.Ref
	// AssignsInsertID says that it calls LAST_INSERT_ID with an argument.
	AssignsInsertID bool
	// HidesInsertID says that its reply may not show whether the shard generated an id, so that the shard must be asked.
	HidesInsertID bool
	// Draws is 0 unless a shard may draw from a sequence.
	Draws Drawing
	// RecallsInCode says that stored code may call currval or lastval.
	RecallsInCode bool
	// RecallsAfterCode says that the statement itself may, after stored code has drawn.
	RecallsAfterCode bool
	// Drawn is the table from whose one sequence it is sure to draw for each row, without returning the values.
	Drawn *catalog.Table
	// HidesWrites says that it is a query whose code could misplace a row by SQL that it is passed, unless its shard lets nothing write.
	HidesWrites bool
	// Locks says that it locks the rows that it reads.
	Locks bool
	// KeysByClock says that Read needs Options.OneClock.
	KeysByClock bool
	// Lookup says that it is so brief, and so apart from its session, that it may share a connection with other clients' runs.
	Lookup bool
	// ScoreTests must be checked against its values before it runs.
	ScoreTests []ScoreTest
	// Gates must be passed by the session before each run; GatesAcross too, unless one shard gets the statement whole.
	Gates, GatesAcross []Check
	// Paged says that it calls paging functions, and so needs Read even on one shard.
	Paged bool
	// UnknownTable says that it names a table that the catalog lacks. Private says that it names a temporary one.
	UnknownTable, Private bool

	// Console is what it reads of the console. OnlyConsole says that it reads and does nothing else.
	Console     []ConsoleUse
	OnlyConsole bool

	// One of these says how it runs on several shards, or why it cannot.
	Read    *Read
	Write   *Write
	Refusal error

	sequences []Operand
}

// Make plans a statement. It fails with *sqlparse.Unreadable or with *sqlerr.Error.
func Make(request Request) (*Plan, error) {
	p, err := expand(&request)
	if err != nil {
		return nil, err
	}
	expanded := p.viewGates
	p.viewGates = nil
	p.findSlots()
	if p.findPaging(); p.err != nil {
		return nil, p.err
	}
	u := p.usesOf(p.root)
	p.bindable, p.keyLists, p.afresh = p.bindableLiterals(u), p.findKeyLists(), p.losesOuterColumns(false) || p.losesSortKeys() || p.remembersEmptySets()
	p.shuns, p.inputsShun = p.faultyShortcuts(), p.faultyOverInputs()
	plan := &Plan{Place: p.placeOf(u, p.needOfTables(u.tables)), Effects: u.effects, Assigns: p.assignedSettings(),
		Paged: u.paged, UnknownTable: p.unknownTable, Private: p.temporary, Locks: p.locks,
		Draws: p.drawing(), RecallsInCode: p.recallsInCode(), RecallsAfterCode: p.recallsAfterCode(),
		HidesWrites: u.passedWrites != nil, Afresh: p.afresh, Typing: p.typingValues()}
	plan.Console, plan.OnlyConsole = p.console.list, p.readsOnlyConsole(u)
	if len(plan.Assigns) > 0 {
		plan.Effects |= catalog.SetsSettings
	}
	if sel := firstSelect(p.root); sel != nil {
		plan.CountsRows = !sel.CountsRows.Empty()
	}
	if plan.Effects&catalog.SetsSequence != 0 {
		plan.sequences = p.sequencesSet()
	}
	p.planRoute(plan)
	plan.ScoreTests = p.checkSearches()
	if p.checkCalls(); p.err != nil {
		return nil, p.err
	} else if plan.Effects&catalog.HidesSetting != 0 {
		return nil, RefuseHiddenSetting("the code of a policy or view")
	} else if err := p.checkStrayWrites(u); err != nil {
		return nil, err
	}
	plan.AssignsInsertID = p.traits.SessionNumbers && p.callsFunction("last_insert_id")
	if writes(p.root) {
		if u.passedWrites != nil {
			return nil, u.passedWrites
		}
		plan.Write, err = p.planWrite(plan)
		p.planGates(plan, expanded)
		return plan, err
	}
	if u.hiddenSplit != "" && !u.split {
		return nil, refuseHiddenCode(u.hiddenSplit)
	}
	plan.Lookup = p.isLookup(plan)
	if p.traits.SessionNumbers {
		plan.Offset = p.bound(unwrapped(p.root).Offset)
	}
	plan.KeysByClock = p.clocksInKeys() != nil
	if u.split || u.paged {
		if plan.Refusal = p.oneShardOnly(plan, u); plan.Refusal == nil {
			plan.Read, plan.Refusal = p.planRead()
		}
	}
	p.planGates(plan, expanded)
	if plan.Refusal != nil && !request.Options.Cautious {
		request.Options.Cautious = true
		return Make(request)
	} else if plan.Paged {
		return plan, plan.Refusal
	}
	return plan, nil
}

// read parses and binds a shape.
func read(request *Request, shape string) (*planner, error) {
	p := &planner{Request: request, mode: request.Settings.Mode, text: shape, end: len(shape),
		traits: request.Dialect.Traits(), quirks: request.Dialect.Quirks(request.Settings.Mode),
		refs: map[*ast.Expr]ref{}, operandStars: map[*ast.Expr]bool{},
		blocks: map[*ast.Query]*block{}, ctes: map[*ast.CTE]*cte{}, exists: map[*ast.Query]bool{},
		queryUses: map[*ast.Query]*uses{}, localities: map[*ast.Query]*locality{}, pagings: map[*ast.Query]*Paging{},
		wholeInputs: map[*ast.Query]wholeInput{}, tableInputs: map[*relation]*Input{}}
	p.functions, p.sets, p.compared = map[string]*uses{}, map[*ast.Query]bool{}, map[ast.Span]bool{}
	p.lookedFor = map[*ast.Query]*ast.Expr{}
	var err error
	if p.root, err = sqlparse.Parse(shape, 0, p.mode); err != nil {
		return nil, err
	}
	p.bindQuery(p.root, nil)
	return p, p.err
}

func (p *planner) whole() ast.Span { return ast.Span{End: p.end} }

func (p *planner) placeOf(u *uses, need *Need) Place {
	first := u.unlisted || u.effects&firstShardOnly != 0
	return Place{Split: u.split, Need: need, First: first, Catalog: u.system || !u.split && !u.reference}
}

// planGates comes last, when all views and code have been met. expanded are for the views that no text names any more.
func (p *planner) planGates(plan *Plan, expanded []Check) {
	plan.Gates = slices.Concat(expanded, p.policyGates())
	if p.traits.RightsCheckedOnRun { // otherwise describing the statement checks them
		plan.GatesAcross = p.viewGates
	}
}

func (p *planner) planRoute(plan *Plan) {
	text := p.source(p.whole())
	if text != p.Shape || p.shuns != 0 {
		plan.Route = writer{traits: p.traits, shuns: p.shuns}.template(text)
	}
	if described := p.describedText(); described != "" {
		plan.Described = NewTemplate(described, p.traits)
	}
	// Shards plan a prepared lookup once, and a plain one every time.
	if plan.Split && len(p.bindable) > 0 {
		plan.Bound = p.writer().template(text)
		for _, piece := range plan.Bound.pieces {
			if piece.ref.IsLiteral() && !piece.bind && (p.root.Limit == nil || p.root.Limit.Ref != piece.ref) {
				plan.Bound = nil
				return
			}
		}
	}
}

// assignedSettings lists the variables that the statement assigns, and the settings that its calls name outright.
func (p *planner) assignedSettings() []string {
	names := slices.Clone(p.assigned)
	for _, call := range p.calls {
		if p.callHas(call, catalog.SetsSettings) && len(call.Args) > 0 {
			if name, known := p.stringLiteral(call.Args[0]); known {
				names = append(names, name)
			}
		}
	}
	return names
}
