package request

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"

	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/template"
)

const (
	formType = "application/x-www-form-urlencoded"
	// deepestForm bounds the names, each of which repeats those of its parents.
	deepestForm = 16
)

// formLike matches a template that begins with a name and an equals sign.
var formLike = regexp.MustCompile(`^([^{"=]|\{\{[^}]*\}\})+=`)

// formOf encodes a valid JSON object as a form, in the order of its members.
// What is nested is named with brackets, as in items[0][price], and a null is left out.
func formOf(object []byte) ([]byte, error) {
	f := form{decoder: json.NewDecoder(bytes.NewReader(object))}
	f.decoder.UseNumber()
	if open, _ := f.decoder.Token(); open != json.Delim('{') {
		return nil, errors.New("a form is made from a JSON object, and this body is not one")
	}
	if err := f.children("", true, 0); err != nil {
		return nil, err
	}
	return bytes.TrimPrefix(f.encoded, []byte("&")), nil
}

type form struct {
	decoder *json.Decoder
	encoded []byte
	// named counts the bytes of all names, including those of values that are left out.
	named int
}

// children encodes the rest of the object or array that the decoder is in.
func (f *form) children(parent string, inObject bool, depth int) error {
	if depth == deepestForm {
		return fmt.Errorf("the form is nested deeper than the limit of %d levels", deepestForm)
	}
	for index := 0; f.decoder.More(); index++ {
		name := strconv.Itoa(index)
		if inObject {
			key, _ := f.decoder.Token()
			name, _ = key.(string)
		}
		if depth > 0 {
			name = parent + "[" + name + "]"
		}
		if err := f.value(name, depth); err != nil {
			return err
		}
		if f.named += len(name); max(f.named, len(f.encoded)) > template.MaxBody {
			return fmt.Errorf("the form is larger than the limit of %d MiB", template.MaxBody>>20)
		}
	}
	_, err := f.decoder.Token()
	return err
}

func (f *form) value(name string, depth int) error {
	token, err := f.decoder.Token()
	if err != nil || token == nil {
		return err
	}
	if open, nested := token.(json.Delim); nested {
		return f.children(name, open == '{', depth+1)
	}
	f.encoded = append(f.encoded, "&"+url.QueryEscape(name)+"="+url.QueryEscape(fmt.Sprint(token))...)
	return nil
}
