package dialect

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/dunglas/httpsfv"

	"github.com/evenpace-go/evenpace/internal/limit"
)

const maxPolicies = 8

// policy is one member of a RateLimit-Policy field. Before draft 8 it has no name.
type policy struct {
	name, key string
	quota     float64
	window    limit.Seconds
	unit      limit.Unit
	// foreign says that it counts in a unit that we do not know.
	foreign bool
}

// units are the values of a policy's qu parameter.
var units = map[string]limit.Unit{
	"requests": limit.Requests, "request": limit.Requests, "content-bytes": limit.Bytes, "concurrent-requests": limit.OpenRequests,
}

// structured reads the IETF RateLimit field, from draft 7 on.
func structured(header http.Header, _ time.Time) []limit.Reading {
	lines := header["Ratelimit"]
	policies := readPolicies(header["Ratelimit-Policy"])
	var readings []limit.Reading
	for _, text := range lines[:min(len(lines), maxPolicies)] {
		if reading, ok := readDraft7(text); ok {
			if len(lines) > 1 {
				reading.Name = nameBySize(reading.Name, reading.Limit)
			}
			readings = append(readings, withPolicies(reading, policies)...)
		}
		for _, item := range readItems(text) {
			if reading, ok := readNamed(item, policies); ok {
				readings = append(readings, reading)
			}
		}
	}
	for _, p := range policies {
		stated := slices.ContainsFunc(readings, func(r limit.Reading) bool { return r.Name == p.name })
		if p.name != "" && !p.foreign && !stated {
			readings = append(readings, limit.Reading{Name: p.name, Unit: p.unit, Limit: p.quota, Window: p.window, PolicyOnly: true})
		}
	}
	return readings
}

func readDraft7(text string) (limit.Reading, bool) {
	dictionary, ok := parse(httpsfv.UnmarshalDictionary, text)
	if !ok {
		return limit.Reading{}, false
	}
	figure := func(name string) (float64, bool) {
		member, _ := dictionary.Get(name)
		item, _ := member.(httpsfv.Item)
		return itemNumber(item)
	}
	reading := limit.Reading{Name: "Ratelimit"}
	reading.Limit, _ = figure("limit")
	if seconds, ok := figure("reset"); ok {
		reading.Reset, reading.Precision = limit.Seconds(seconds), 1
	}
	reading.Remaining, ok = figure("remaining")
	return reading, ok
}

func readNamed(item httpsfv.Item, policies []policy) (limit.Reading, bool) {
	reading := limit.Reading{Name: itemName(item)}
	remaining, ok := parameter(item, "r", "a")
	reading.Remaining = remaining
	if seconds, ok := parameter(item, "t", "w"); ok {
		reading.Reset, reading.Precision = limit.Seconds(seconds), 1
	}
	for _, p := range policies {
		if p.name == reading.Name {
			reading.Unit, reading.Limit, reading.Window, reading.PartitionKey = p.unit, p.quota, p.window, p.key
			ok = ok && !p.foreign
		}
	}
	reading.PartitionKey = cmp.Or(partitionKey(item), reading.PartitionKey)
	if quota := reading.Limit; quota > 0 && remaining > quota {
		// Jira's q is what a bucket gains in a window, and it can hold more than that.
		reading.Refills, reading.Limit = true, 0
		if reading.Window > 0 {
			reading.Rate = quota / float64(reading.Window)
		}
	}
	return reading, ok && reading.Name != ""
}

func readPolicies(lines []string) []policy {
	var policies []policy
	for _, text := range lines[:min(len(lines), maxPolicies)] {
		for _, item := range readItems(text) {
			p := policy{name: itemName(item), key: partitionKey(item)}
			var ok bool
			if p.quota, ok = itemNumber(item); !ok {
				p.quota, _ = parameter(item, "q")
			}
			window, _ := parameter(item, "w", "window")
			p.window = limit.Seconds(window)
			if unit, stated := item.Params.Get("qu"); stated {
				p.unit, ok = units[fmt.Sprint(unit)]
				p.foreign = !ok
			}
			policies = append(policies, p)
		}
	}
	return policies
}

// withPolicies matches a reading to the unnamed policy of its size. Such a
// server reports only the policy nearest its end, so the others are added.
func withPolicies(reading limit.Reading, policies []policy) []limit.Reading {
	var others []limit.Reading
	family := reading.Name
	for _, p := range policies {
		switch {
		case p.name != "" || p.window <= 0 || p.foreign || p.unit != reading.Unit:
		case p.quota == reading.Limit:
			reading.Window = p.window
		default:
			others = append(others, limit.Reading{Name: nameBySize(family, p.quota), Limit: p.quota, Window: p.window, PolicyOnly: true})
			reading.Name = nameBySize(family, reading.Limit)
		}
	}
	return append(others, reading)
}

func nameBySize(family string, size float64) string {
	return family + "/" + strconv.FormatFloat(size, 'g', -1, 64)
}

// parse contains the parser's panics, which some malformed fields cause.
func parse[Field httpsfv.List | *httpsfv.Dictionary](unmarshal func([]string) (Field, error), text string) (field Field, ok bool) {
	if len(text) > maxField {
		return field, false
	}
	defer func() { _ = recover() }()
	field, err := unmarshal([]string{text})
	return field, err == nil
}

func readItems(text string) []httpsfv.Item {
	list, ok := parse(httpsfv.UnmarshalList, text)
	if !ok {
		return nil
	}
	var items []httpsfv.Item
	for _, member := range list {
		if item, ok := member.(httpsfv.Item); ok && len(items) < maxPolicies {
			items = append(items, item)
		}
	}
	return items
}

func itemName(item httpsfv.Item) string {
	switch name := item.Value.(type) {
	case string:
		return "policy " + name
	case httpsfv.Token:
		return "policy " + string(name)
	}
	return ""
}

func partitionKey(item httpsfv.Item) string {
	if key, stated := item.Params.Get("pk"); stated {
		return fmt.Sprintf("%s", key)
	}
	return ""
}

func itemNumber(item httpsfv.Item) (float64, bool) {
	switch value := item.Value.(type) {
	case int64:
		return float64(value), true
	case float64:
		return value, true
	}
	return 0, false
}

func parameter(item httpsfv.Item, names ...string) (float64, bool) {
	for _, name := range names {
		if value, ok := item.Params.Get(name); ok {
			return itemNumber(httpsfv.Item{Value: value})
		}
	}
	return 0, false
}
