package router

import (
	"strconv"
	"testing"
	"time"
)

func TestStatisticsForgetTheRarest(t *testing.T) {
	var table statementTable
	common, rare := table.find(statementKey{text: "common"}), table.find(statementKey{text: "rare"})
	for range 2 {
		common.byKind[mergePlan].add(&measurement{}, time.Second, false)
	}
	for i := range 2 * maxStatements {
		table.find(statementKey{text: strconv.Itoa(i)}).byKind[routePlan].add(&measurement{}, time.Second, false)
	}
	if len(table.entries) > maxStatements || common.forgotten.Load() || !rare.forgotten.Load() {
		t.Errorf("%d entries; forgotten: the common one %v, the rare one %v", len(table.entries), common.forgotten.Load(), rare.forgotten.Load())
	}
}
