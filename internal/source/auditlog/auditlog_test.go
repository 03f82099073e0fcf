package auditlog

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/edgesync/edgesync/events"
)

const patchLine = `{"kind":"Event","apiVersion":"audit.k8s.io/v1","auditID":"1","stage":"ResponseComplete",` +
	`"requestURI":"/apis/networking.k8s.io/v1/namespaces/shop/ingresses/front?fieldManager=x","verb":"patch","user":{"username":"zoë"},` +
	`"objectRef":{"resource":"ingresses","namespace":"shop","name":"front","apiGroup":"networking.k8s.io"},"responseStatus":{"code":200},` +
	`"requestReceivedTimestamp":"2026-03-01T14:05:00.500000Z","stageTimestamp":"2026-03-01T14:05:00.600000Z"}`

// line is patchLine with replacements, and with more fields.
func line(fields string, replacements ...string) string {
	text := strings.NewReplacer(replacements...).Replace(patchLine)
	if fields != "" {
		text = strings.TrimSuffix(text, "}") + "," + fields + "}"
	}
	return text + "\n"
}

func read(t *testing.T, r io.Reader) (string, error) {
	var writes []string
	totals, err := Read(t.Context(), r, func(w Write) {
		writes = append(writes, strings.TrimSpace(fmt.Sprintln(w.User, w.Verb, w.Object, w.UID, w.ResourceVersion)))
	})
	if totals.CutShort {
		writes = append(writes, "cut short")
	}
	return strings.Join(writes, "; "), err
}

func TestOnlyRequestsThatMayHaveChangedAnObjectAreRead(t *testing.T) {
	const (
		response = `"responseObject":{"kind":"Ingress","metadata":{"name":"front","uid":"u","resourceVersion":"7"}}`
		name     = `"name":"front",`
	)
	for title, c := range map[string]struct{ line, want string }{
		"a patch":                {line(""), "zoë patch Ingress/shop/front"},
		"the old API group":      {line("", `"networking.k8s.io"`, `"extensions"`), "zoë patch Ingress/shop/front"},
		"a read":                 {line("", `"patch"`, `"get"`), ""},
		"a refusal":              {line("", "200", "403"), ""},
		"an earlier stage":       {line("", "ResponseComplete", "RequestReceived"), ""},
		"another group's kind":   {line("", `"ingresses"`, `"services"`), ""},
		"a proxied request":      {line("", name, name+`"subresource":"proxy",`), ""},
		"a dry run":              {line("", "=x", "=x&dryRun=All"), ""},
		"an escaped dry run":     {line("", "=x", "=x&%64ryRun=All"), ""},
		"a manager named dryRun": {line("", "=x", "=dryRun=All"), "zoë patch Ingress/shop/front"},
		"a dry run in the body":  {line(`"requestObject":{"dryRun":["All"]}`, "patch", "delete"), ""},
		"a body beats the query": {line(`"requestObject":{}`, "patch", "delete", "=x", "=x&dryRun=All"), "zoë delete Ingress/shop/front"},
		"a generated name":       {line(response, "patch", "create", name, ""), "zoë create Ingress/shop/front u 7"},
		"an update":              {line(response, "patch", "update", name, name+`"resourceVersion":"6",`), "zoë update Ingress/shop/front u 7"},
		"an update of nothing":   {line(response, "patch", "update", name, name+`"resourceVersion":"7",`), ""},
		"a deletion's status":    {line(`"responseObject":{"kind":"Status","details":{"uid":"u"}}`, "patch", "delete"), "zoë delete Ingress/shop/front u"},
		"a second deletion":      {line(`"responseObject":{"metadata":{"deletionTimestamp":"2026-03-01T14:04:59Z"}}`, "patch", "delete"), ""},
		"an empty collection":    {line(`"responseObject":{"kind":"IngressList","items":null}`, "patch", "deletecollection", name, ""), ""},
		"a collection": {
			line(`"responseObject":{"kind":"IngressList","items":[{"metadata":{"name":"a","uid":"1"}},{"metadata":{"name":"b","uid":"2"}}]}`,
				"patch", "deletecollection", name, ""),
			"zoë deletecollection Ingress/shop/a 1; zoë deletecollection Ingress/shop/b 2",
		},
	} {
		if got, err := read(t, strings.NewReader(c.line)); got != c.want || err != nil {
			t.Errorf("%s gives %q and %v, want %q", title, got, err, c.want)
		}
	}
}

func zipped(text string) string {
	var file bytes.Buffer
	w := gzip.NewWriter(&file)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return file.String()
}

func TestFilesAreReadAsTheyComeOrRefusedWithTheLine(t *testing.T) {
	const one = "zoë patch Ingress/shop/front"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(line(""))
	for title, c := range map[string]struct{ file, want, fault string }{
		"empty":               {},
		"gzipped twice over":  {file: zipped(line("")) + zipped(line("")), want: one + "; " + one},
		"from Windows":        {file: "\uFEFF" + patchLine + "\r\n\r\n", want: one},
		"UTF-16":              {file: wide, want: one},
		"with no last LF":     {file: patchLine, want: one},
		"still being written": {file: line("") + patchLine[:50], want: one + "; cut short"},
		"a damaged line":      {file: line("") + patchLine[:50] + "\n", want: one, fault: "line 2 is not one JSON value"},
		"half a gzip":         {file: zipped(line(""))[:100], fault: "check that the file is whole"},
		"the legacy format":   {file: `2026-03-01 AUDIT: id="private"`, fault: "--audit-log-format=json"},
		"another log":         {file: `{"seq":1,"type":"private"}`, fault: "line 1 is not a Kubernetes audit event"},
		"a time that is none": {file: line("", "2026-03-01T14:05:00.5", "private"), fault: "lacks a time in RFC 3339"},
		"an endless name":     {file: line("", "zoë", strings.Repeat("z", maxName+1)), fault: "limit of 1024 bytes"},
	} {
		got, err := read(t, strings.NewReader(c.file))
		message := fmt.Sprint(err)
		if got != c.want || (err != nil) != (c.fault != "") || !strings.Contains(message, c.fault) || strings.Contains(message, "private") {
			t.Errorf("%s gives %q and %v, want %q and %q", title, got, err, c.want, c.fault)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(line(`"responseObject":{"kind":"List","items":[{"metadata":{"name":"a","uid":"1"}}]}`))
	f.Add(zipped(line("")))
	f.Fuzz(func(t *testing.T, file string) {
		_, _ = Read(t.Context(), strings.NewReader(file), func(w Write) {
			if w.Code/100 != 2 || w.User == "" || w.Received.IsZero() || w.Object.Kind == "" {
				t.Errorf("it takes %+v", w)
			}
		})
	})
}

func TestReadingRequestsAgainChangesNoAttribution(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		requests := make([]events.Request, 1+random.IntN(30))
		for i := range requests {
			received := time.Unix(random.Int64N(20), 0).UTC()
			requests[i] = events.Request{
				AuditID: fmt.Sprint(i), User: fmt.Sprint(random.IntN(15)), Received: received,
				Completed: received.Add(time.Duration(random.IntN(20)) * time.Second), Match: bestFirst[min(2, random.IntN(12))],
			}
		}
		readAll := func(found events.Attribution) events.Attribution {
			for _, i := range random.Perm(len(requests)) {
				found = Merge(found, events.Attribution{Requests: requests[i : i+1]})
			}
			return found
		}
		first := readAll(events.Attribution{})
		if diff := cmp.Diff(first, readAll(first)); diff != "" || len(first.Requests) == 0 || len(first.Requests) > maxRequests {
			t.Fatalf("seed %d: %d requests (-first +again):\n%s", seed, len(first.Requests), diff)
		}
	}
}
