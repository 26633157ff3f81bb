package provider

import (
	"bytes"
	"encoding/xml"
	"slices"
	"strings"
)

// AWS refuses with an error code, mostly under a 400. Where the code stands
// depends on the service's protocol: in a header, in JSON or in XML.
var aws = provider{explain: explainAWS, waitHeader: "X-Amz-Retry-After"}

const statusBandwidthExceeded = 509

// awsThrottleCodes are those that aws-sdk-go-v2 treats as throttling.
var awsThrottleCodes = []string{
	"BandwidthLimitExceeded", "EC2ThrottledException", "LimitExceededException", "PriorRequestNotComplete",
	"ProvisionedThroughputExceededException", "RequestLimitExceeded", "RequestThrottled", "RequestThrottledException",
	"SlowDown", "ThrottledException", "Throttling", "ThrottlingException", "TooManyRequestsException", "TransactionInProgressException",
}

func explainAWS(r *Response) Finding {
	if BodyMatters(r.Status) && slices.ContainsFunc(awsCodes(r), isAWSThrottleCode) {
		return Finding{Cause: RateLimited}
	}
	return Finding{}
}

func awsCodes(r *Response) []string {
	inJSON := parse[struct {
		Type string `json:"__type"`
		Code string
	}](r)
	var inXML struct {
		S3    string `xml:"Code"`
		Query string `xml:"Error>Code"`
		EC2   string `xml:"Errors>Error>Code"`
	}
	// The parser would skip any text before a tag, and so find one quoted in JSON.
	if bytes.HasPrefix(bytes.TrimSpace(r.Body), []byte("<")) {
		_ = xml.Unmarshal(r.Body, &inXML)
	}
	return []string{first(r.Header, "X-Amzn-Errortype"), first(r.Header, "X-Amzn-Query-Error"), inJSON.Type, inJSON.Code, inXML.S3, inXML.Query, inXML.EC2}
}

// isAWSThrottleCode takes a code with its trimmings, as in "namespace#Code:url" or "Code;Sender".
func isAWSThrottleCode(code string) bool {
	if end := strings.IndexAny(code, ":;"); end >= 0 {
		code = code[:end]
	}
	return slices.Contains(awsThrottleCodes, code[strings.LastIndexByte(code, '#')+1:])
}
