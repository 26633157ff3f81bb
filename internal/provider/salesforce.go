package provider

import (
	"net/http"
)

// Salesforce refuses with a 403 whose body is a list of errors.
var salesforce = provider{explain: explainSalesforce}

func explainSalesforce(r *Response) Finding {
	if r.Status != http.StatusForbidden {
		return Finding{}
	}
	for _, problem := range parse[[]struct{ ErrorCode string }](r) {
		if problem.ErrorCode == "REQUEST_LIMIT_EXCEEDED" {
			return Finding{Cause: RateLimited}
		}
	}
	return Finding{}
}
