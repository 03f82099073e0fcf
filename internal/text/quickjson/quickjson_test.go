package quickjson_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/text/quickjson"
)

// agree fails unless a text gives what encoding/json makes of it.
func agree[T any](t testing.TB, text []byte) {
	t.Helper()
	var got, want T
	gotErr, wantErr := quickjson.Unmarshal(text, &got), json.Unmarshal(text, &want)
	if fmt.Sprint(gotErr) != fmt.Sprint(wantErr) || !reflect.DeepEqual(got, want) {
		t.Fatalf("%q\ngives %+v (%v)\n want %+v (%v)", text, got, gotErr, want, wantErr)
	}
}

var words = []string{"", "web", `{"a":"b\c"}`, "é日本語😀", "<&>\u2028\x00\b\f\n\r\t/\x7f", "\xff\ufffd", strings.Repeat(`"long"`, 100)}

// fill sets all that can be set under v, so a field that is added is tested too.
// One value in every few, if few is positive, stays zero or empty.
func fill(v reflect.Value, r *rand.Rand, few int) {
	if v.CanSet() && few > 0 && r.IntN(few) == 0 {
		return
	}
	size := 2
	if few > 0 {
		size = r.IntN(3)
	}
	switch t := v.Type(); {
	case t == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Unix(r.Int64N(1<<33), r.Int64N(1e9)).In(time.FixedZone("", 3600*r.IntN(2)))))
	case t.Kind() == reflect.Struct:
		for f, value := range v.Fields() {
			if f.IsExported() || f.Anonymous {
				fill(value, r, few)
			}
		}
	case t.Kind() == reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		fill(v.Elem(), r, few)
	case t.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(t, size, size))
		for _, element := range v.Seq2() {
			fill(element, r, few)
		}
	case t.Kind() == reflect.Map:
		v.Set(reflect.MakeMap(t))
		for range size {
			key, element := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
			fill(key, r, few)
			fill(element, r, few)
			v.SetMapIndex(key, element)
		}
	case t.Kind() == reflect.String && few == 0:
		v.SetString(words[1+r.IntN(len(words)-2)])
	case t.Kind() == reflect.String:
		v.SetString(words[r.IntN(len(words))])
	case t.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanFloat():
		v.SetFloat(r.NormFloat64() * math.Pow10(r.IntN(60)-30))
	case v.CanInt():
		v.SetInt(r.Int64N(1<<40) - 1<<39)
	case v.CanUint():
		v.SetUint(1 + r.Uint64N(1<<40))
	default:
		panic(fmt.Sprintf("teach fill, and quickjson, to set a %s", t))
	}
}

func filled[T any](t testing.TB, seed uint64, few int) []byte {
	t.Helper()
	var v T
	fill(reflect.ValueOf(&v).Elem(), rand.New(rand.NewPCG(seed, 0)), few)
	text, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func everyField[T any](t *testing.T) {
	for seed := range uint64(40) {
		text := filled[T](t, seed, int(seed%8))
		agree[T](t, text)
		if !quickjson.Quick[T](text) {
			t.Fatalf("a field's type needs encoding/json, which slows every replay; teach quickjson to read it:\n%s", text)
		}
	}
}

func TestEveryStoredFieldIsReadAsEncodingJSONReadsIt(t *testing.T) {
	t.Run("Event", everyField[events.Event])
	t.Run("Snapshot", everyField[projector.Snapshot])
}

func TestDamagedTextIsReadAsEncodingJSONReadsIt(t *testing.T) {
	const bytesThatMatter = "\"\\{}[],:-+.0919eEuntf \x00\x80\xff"
	r := rand.New(rand.NewPCG(1, 0))
	for seed := range uint64(60) {
		whole := filled[events.Event](t, seed, 2)
		for range 60 {
			at, c := r.IntN(len(whole)), bytesThatMatter[r.IntN(len(bytesThatMatter))]
			agree[events.Event](t, whole[:at])
			agree[events.Event](t, slices.Concat(whole[:at], []byte{c}, whole[at+r.IntN(2):]))
			agree[events.Event](t, slices.Concat(whole[:at], whole[at+1:]))
		}
	}
}

var oddEvents = []string{
	``, `null`, `[]`, `{}`, `{} `, `{}{}`, `{,}`, `{"seq":1,}`, `{"seq":1,"seq":2}`, `{"type":"a","seq":1}`, `{"SEQ":1}`, `{"later":1}`,
	`{"seq":null}`, `{"seq":-0}`, `{"seq":-1}`, `{"seq":01}`, `{"seq":1.0}`, `{"seq":1e2}`, `{"seq":-}`, `{"seq":"1"}`,
	`{"seq":18446744073709551615}`, `{"seq":18446744073709551617}`, `{"probe":{"port":-0,"tls":truer}}`,
	`{"time":null}`, `{"time":"noon"}`, `{"time":"2026-03-01T14:05:00\u005a"}`, `{"time":"`,
	`{"pool":"\ud83d\ude00"}`, `{"pool":"\ud83d"}`, `{"pool":"\u+123"}`, `{"pool":"\u1_23"}`, `{"pool":"\u12`, `{"pool":"\x"}`, `{"pool":"\/"}`,
	"{\"pool\":\"\xed\xa0\x80\"}", "{\"pool\":\"\n\"}", `{"pool":1"}`, `{"owners":[]}`, `{"owners":[null]}`, `{"owners":[{},]}`,
	`{"object":{"annotations":{"a":"1","a":"2"}}}`, `{"object":{"annotations":{"a":null}}}`, `{"object":{"annotations":{"a":"1",}}}`,
}

func FuzzUnmarshal(f *testing.F) {
	for _, text := range oddEvents {
		f.Add([]byte(text))
	}
	f.Add(filled[events.Event](f, 1, 3))
	f.Fuzz(func(t *testing.T, text []byte) { agree[events.Event](t, text) })
}

type (
	inner  struct{ Name, Own string }
	hiding struct {
		inner
		Name string
	}
	tree struct{ Under []tree }
)

func TestTypesWithFinerRulesAreLeftToEncodingJSON(t *testing.T) {
	agree[hiding](t, []byte(`{"Name":"a","Own":"b"}`))
	agree[tree](t, []byte(strings.Repeat(`{"Under":[`, 20_000)+strings.Repeat(`]}`, 20_000)))
	agree[struct{ *events.Ref }](t, []byte(`{"Ref":{"name":"a"}}`))
	agree[struct {
		N int `json:",string"`
	}](t, []byte(`{"N":1}`))
	agree[struct {
		N int `json:"-"`
	}](t, []byte(`{"N":1}`))
	agree[[]byte](t, []byte(`"AQI="`))
	agree[[]int32](t, []byte(`[2147483648]`))
	for _, number := range []string{"", "+1", ".5", "1.", "01", "1e999", "-0"} {
		agree[float64](t, []byte(number))
	}
	agree[json.Number](t, []byte(`"x"`))
	agree[netip.Addr](t, []byte(`{}`))
	agree[json.RawMessage](t, []byte(`[]`))
	agree[map[int]bool](t, []byte(`{"1":true}`))
}
