package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	fencedCode      = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	markdownLink    = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	markdownHeading = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInAnchor     = regexp.MustCompile(`[^\w -]`)
)

func TestEveryLinkInTheManualResolves(t *testing.T) {
	t.Chdir("../..")
	pages := append(docsPages(t), "README.md", "CONTRIBUTING.md", "CHANGELOG.md", "e2e/test-index.md", "testdata/promises/README.md")
	for _, page := range pages {
		for _, link := range relativeLinks(t, page) {
			file, anchor, _ := strings.Cut(link, "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s: %v", page, link, err)
				continue
			}
			if anchor != "" && !slices.Contains(anchors(t, target), anchor) {
				t.Errorf("%s links to %s: there is no such heading", page, link)
			}
		}
	}
}

// docsPages returns the Markdown files in and below docs.
func docsPages(t *testing.T) []string {
	t.Helper()
	var pages []string
	err := filepath.WalkDir("docs", func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".md" {
			pages = append(pages, path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return pages
}

// prose returns a page without its code blocks.
func prose(t *testing.T, page string) string {
	t.Helper()
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	return fencedCode.ReplaceAllString(string(text), "")
}

func relativeLinks(t *testing.T, page string) []string {
	t.Helper()
	var links []string
	for _, link := range markdownLink.FindAllStringSubmatch(prose(t, page), -1) {
		if !strings.Contains(link[1], "://") {
			links = append(links, link[1])
		}
	}
	return links
}

// anchors returns the names that GitHub gives a page's headings.
func anchors(t *testing.T, page string) []string {
	t.Helper()
	var names []string
	for _, heading := range markdownHeading.FindAllStringSubmatch(prose(t, page), -1) {
		name := notInAnchor.ReplaceAllString(strings.ToLower(heading[1]), "")
		names = append(names, strings.ReplaceAll(name, " ", "-"))
	}
	return names
}
