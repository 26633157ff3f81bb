package main

func Example() {
	main()
	// Output:
	// issued a token
	// the server saw 40 requests: 0 refused, 40 applied, 0 replayed
}
