package input

import (
	"bytes"
	"encoding/json"
)

// membersOf parts a valid JSON object. A map would hide a repeated name, and a
// json.Decoder, which checks the text again, takes several times as long.
func membersOf(object []byte) (members []Member) {
	if !bytes.HasPrefix(object, []byte("{")) {
		return nil
	}
	var name string
	start, depth := 1, 0
	piece := func(end int) []byte {
		text := bytes.TrimSpace(object[start:end:end])
		start = end + 1
		return text
	}
	for i := 1; i < len(object); i++ {
		switch char := object[i]; {
		case char == '"':
			for i++; object[i] != '"'; i++ {
				if object[i] == '\\' {
					i++
				}
			}
		case char == '{', char == '[':
			depth++
		case depth > 0:
			if char == '}' || char == ']' {
				depth--
			}
		case char == ':':
			name = textOf(piece(i))
		case char == ',', char == '}':
			if value := piece(i); len(value) > 0 {
				members = append(members, Member{name, value})
			}
		}
	}
	return members
}

// textOf takes a valid JSON string.
func textOf(quoted []byte) string {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return string(quoted[1 : len(quoted)-1])
	}
	var text string
	_ = json.Unmarshal(quoted, &text)
	return text
}
