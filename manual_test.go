package doorbell

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/test/must"
)

// prose returns a Markdown file without its fenced code blocks.
func prose(t *testing.T, page string) string {
	t.Helper()
	return regexp.MustCompile("(?s)```.*?```").ReplaceAllString(string(must.ReadFile(t, page)), "")
}

// anchors returns the anchors that GitHub gives to the headings of a page.
func anchors(t *testing.T, page string) (names []string) {
	t.Helper()
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(prose(t, page), -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return names
}

func TestManualLinksAndPathsExist(t *testing.T) {
	relativeLink := regexp.MustCompile(`\]\(([^):# ]*)(?:#([^)]*))?\)`) // no spaces, unlike Alloc[T](d, n)
	quotedPath := regexp.MustCompile("`((?:\\.ci|bench|cmd|docs|doorbelltest|examples|internal|scripts)/[\\w./-]*)`")
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		pages, _ := filepath.Glob(pattern)
		if len(pages) == 0 {
			t.Errorf("no page matches %s", pattern)
		}
		for _, page := range pages {
			text := prose(t, page)
			for _, link := range relativeLink.FindAllStringSubmatch(text, -1) {
				target, anchor := page, link[2]
				if link[1] != "" {
					target = filepath.Join(filepath.Dir(page), link[1])
				}
				if _, err := os.Stat(target); err != nil {
					t.Errorf("%s has a broken link: %v", page, err)
				} else if anchor != "" && !slices.Contains(anchors(t, target), anchor) {
					t.Errorf("%s links to #%s, which is no heading of %s", page, anchor, target)
				}
			}
			for _, path := range quotedPath.FindAllStringSubmatch(text, -1) {
				if _, err := os.Stat(path[1]); err != nil {
					t.Errorf("%s names a path that is gone: %v", page, err)
				}
			}
		}
	}
}
