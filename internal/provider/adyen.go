package provider

// Adyen marks the errors that are worth a resend under the same key, such as a key that is still in use.
var adyen = provider{adviceHeader: "Transient-Error"}
