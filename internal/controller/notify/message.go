package notify

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/edgesync/edgesync/internal/text/display"
)

// These are in bytes. With the closing line, they keep a message within the 3,000
// characters that Slack allows a block.
const (
	maxText  = 500
	maxLines = 2600
)

// markup has what could end a code block, or start a mention, a link or an entity.
// Mattermost shows entities in a code block as they are, so look-alikes stand in.
var markup = strings.NewReplacer("`", "'", "<", "‹", ">", "›", "&", "＆", "@", "＠", "://", "[:]//")

// plain returns text as one short line without markup.
func plain(text string) string {
	text = markup.Replace(display.Text(text))
	if len(text) > maxText {
		return strings.ToValidUTF8(text[:maxText], "") + "…"
	}
	return text
}

// message returns the JSON for some notices, and for a number of others that
// were not kept. Slack shows the block, which is plain text. Mattermost shows
// "text", in which it takes all but a code block for Markdown.
func message(sender string, notices []notice, dropped int) []byte {
	text := lines(sender, notices, dropped)
	type object = map[string]any
	body, _ := json.Marshal(object{ // plain data
		"text":   "```\n" + text + "\n```",
		"blocks": []object{{"type": "section", "text": object{"type": "plain_text", "text": text, "emoji": false}}},
	})
	return body
}

func lines(sender string, notices []notice, dropped int) string {
	text := plain(sender)
	for len(notices) > 0 {
		one := notices[0]
		line := fmt.Sprintf("\n%s %s: %s", one.Time.UTC().Format(time.RFC3339), one.Kind, one.Text)
		if len(text)+len(line) > maxLines {
			break
		}
		text += line
		notices = notices[1:]
	}
	if len(notices)+dropped == 0 {
		return text
	}

	counts := map[string]int{}
	for _, one := range notices {
		counts[one.Kind]++
	}
	var kinds []string
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		kinds = append(kinds, fmt.Sprintf("%s %d", kind, counts[kind]))
	}
	if dropped > 0 {
		kinds = append(kinds, fmt.Sprintf("later ones %d", dropped))
	}
	return fmt.Sprintf("%s\nand %d more (%s); see \"edgesync log\"", text, len(notices)+dropped, display.Join(kinds...))
}
