package provider

import "net/http"

// A gRPC status is whatever the handler returned, so it makes no promise that
// nothing was done. It comes in a header or, through a gateway, in a 429's JSON.
var gRPC = provider{explain: func(r *Response) Finding {
	const resourceExhausted = 8
	if first(r.Header, "Grpc-Status") == "8" ||
		r.Status == http.StatusTooManyRequests && parse[struct{ Code int }](r).Code == resourceExhausted {
		return Finding{Cause: Strained}
	}
	return Finding{}
}}

// FailsInHeader says whether a response's headers deny its success: a gRPC
// status does, and so does a challenge that AWS's firewall sends in the API's place.
func FailsInHeader(header http.Header) (field string) {
	if status := first(header, "Grpc-Status"); status != "" && status != "0" {
		return "grpc-status: " + status
	}
	if action := first(header, "X-Amzn-Waf-Action"); action != "" {
		return "x-amzn-waf-action: " + action
	}
	return ""
}
