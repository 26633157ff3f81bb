package main

func Example() {
	main()
	// Output:
	// the server saw 300 requests: 0 refused, 300 applied, 0 replayed
	// a million calls would take 18 minutes
}
