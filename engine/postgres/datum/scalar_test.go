package datum

import (
	"reflect"
	"testing"

	"riffle/internal/db"
)

func text(oid db.TypeID, data string) db.Value { return db.Value{Type: oid, Data: []byte(data)} }

func packed(oid db.TypeID, data ...byte) db.Value {
	return db.Value{Type: oid, Data: data, Binary: true}
}

func TestScalar(t *testing.T) {
	for _, c := range []struct {
		value db.Value
		want  db.Scalar
	}{
		{db.Value{Type: Int8}, db.Scalar{Kind: db.Null}},
		{text(Int8, " -12 "), integer(-12)},
		{text(Int8, "0x10"), db.Scalar{}},
		{text(Numeric, "12.00"), integer(12)},
		{text(Numeric, "12.5"), db.Scalar{}},
		{text(Numeric, "1.0e2"), db.Scalar{}},
		{text(Float8, "9007199254740993"), db.Scalar{}},
		{text(0, "12"), db.Scalar{Kind: db.Text, Bytes: []byte("12")}},
		{text(Bool, "ON"), db.Scalar{Kind: db.Boolean, Int: 1}},
		{text(UUID, "{00000000-0000-0000-0000-000000000000}"), db.Scalar{Kind: db.UUID, Bytes: make([]byte, 16)}},
		{packed(Int2, 0xFF, 0xFE), integer(-2)},
		{packed(Int8, 1), db.Scalar{}},
		{packed(Numeric, 0, 1, 0, 1, 0x40, 0, 0, 0, 0, 7), integer(-70_000)},
		{packed(Numeric, 0, 2, 0, 0, 0, 0, 0, 4, 0, 7, 0, 1), db.Scalar{}},
		{packed(Numeric, 0, 1, 0, 9, 0, 0, 0, 0, 0, 7), db.Scalar{}},
	} {
		if got := Scalar(c.value); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%+v: got %+v, want %+v", c.value, got, c.want)
		}
	}
}

func TestElements(t *testing.T) {
	got, ok := Elements(text(0, ` { 1 ,null, "a\"b,", "NULL", "", c d} `))
	if want := []db.Value{text(0, "1"), {}, text(0, `a"b,`), text(0, "NULL"), text(0, ""), text(0, "c d")}; !ok || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, ok)
	}
	const int2Array = 1005
	got, ok = Elements(packed(int2Array, AppendArray(nil, Int2, [][]byte{{0, 1}, nil})...))
	if want := []db.Value{packed(Int2, 0, 1), packed(Int2)}; !ok || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, ok)
	}
	for _, spelling := range []string{"{{1},{2}}", "[0:0]={1}", "{1,}", `{"a}`, `{a\,b}`, "1"} {
		if got, ok := Elements(text(0, spelling)); ok {
			t.Errorf("%s was split into %+v", spelling, got)
		}
	}
}

func FuzzParameter(f *testing.F) {
	f.Add(uint32(0), false, []byte(`{1,"a"}`))
	f.Add(uint32(Numeric), true, []byte{0, 1, 0, 1, 0, 0, 0, 0, 0, 7})
	f.Add(uint32(1005), true, AppendArray(nil, Int2, [][]byte{{0, 1}}))
	f.Fuzz(func(t *testing.T, oid uint32, binary bool, data []byte) {
		v := db.Value{Type: db.TypeID(oid), Binary: binary, Data: data}
		if scalar := Scalar(v); scalar.Kind == db.UUID && len(scalar.Bytes) != 16 {
			t.Fatalf("a uuid of %d bytes", len(scalar.Bytes))
		}
		if elements, _ := Elements(v); len(elements) > len(data) {
			t.Fatalf("%d elements in %d bytes", len(elements), len(data))
		}
	})
}
