package web

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/edgesync/edgesync/events"
)

// request is what a view needs of an HTTP request.
type request struct {
	ctx context.Context
	// path is the view's own, relative to the first view.
	path string
	url.Values
}

// number returns a parameter that counts something, or 0 if it is absent.
func (r *request) number(name string) (uint64, error) {
	if r.Get(name) == "" {
		return 0, nil
	}
	n, err := strconv.ParseUint(r.Get(name), 10, 48)
	if err != nil {
		return 0, httpError{http.StatusBadRequest, fmt.Sprintf("%s is %q; it must be a number", name, r.Get(name))}
	}
	return n, nil
}

// link returns a view's relative URL with the request's parameters, less or plus
// the given pairs of name and value.
func (r *request) link(path string, pairs ...string) string {
	values := url.Values{}
	for name := range r.Values {
		if r.Get(name) != "" {
			values.Set(name, r.Get(name))
		}
	}
	return withPairs(path, values, pairs)
}

// address returns a view's relative URL with the given pairs of name and value,
// less those whose value is empty.
func address(path string, pairs ...string) string { return withPairs(path, url.Values{}, pairs) }

func withPairs(path string, values url.Values, pairs []string) string {
	for pair := range slices.Chunk(pairs, 2) {
		values.Del(pair[0])
		if pair[1] != "" {
			values.Set(pair[0], pair[1])
		}
	}
	return strings.TrimSuffix(path+"?"+values.Encode(), "?")
}

// pager is one page of a long list.
type pager struct {
	First, Last, Total int
	Previous, Next     string
}

// pageIn returns the page of a list that a parameter asks for, or the last. The pager's
// links lead to the element of that id, since a view may have several lists.
func pageIn[T any](r *request, param, id string, items []T, size int) ([]T, pager, error) {
	asked, err := r.number(param)
	last := max(1, (len(items)+size-1)/size)
	n := int(min(max(asked, 1), uint64(last)))
	skip := (n - 1) * size
	p := pager{First: min(skip+1, len(items)), Last: min(skip+size, len(items)), Total: len(items)}
	if n > 1 {
		p.Previous = r.link(r.path, param, strconv.Itoa(n-1)) + "#" + id
	}
	if n < last {
		p.Next = r.link(r.path, param, strconv.Itoa(n+1)) + "#" + id
	}
	return pageOf(items, skip, size), p, err
}

// filter holds the words of the parameter "filter".
type filter []string

func (r *request) filter() filter { return strings.Fields(strings.ToLower(r.Get("filter"))) }

// matches reports whether each word is in one of the texts, in any case.
func (f filter) matches(texts ...string) bool {
	text := strings.ToLower(strings.Join(texts, " "))
	return !slices.ContainsFunc(f, func(word string) bool { return !strings.Contains(text, word) })
}

func pageOf[T any](items []T, skip, size int) []T {
	return items[min(skip, len(items)):min(skip+size, len(items))]
}

func sequence(seq events.Seq) string { return strconv.FormatUint(uint64(seq), 10) }
