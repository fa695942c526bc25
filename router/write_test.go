package router

import "testing"

func TestSumInfo(t *testing.T) {
	sum := ""
	for _, info := range []string{"Rows matched: 9  Changed: 0  Warnings: 0", "", "Rows matched: 12  Changed: 11  Warnings: 1"} {
		sum = sumInfo(sum, info)
	}
	if want := "Rows matched: 21  Changed: 11  Warnings: 1"; sum != want {
		t.Errorf("got %q, want %q", sum, want)
	}
}
