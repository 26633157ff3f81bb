package main

func Example() {
	main()
	// Output:
	// the server saw 10 requests: 0 refused, 10 applied, 0 replayed
	// the server saw 30 requests: 0 refused, 20 applied, 10 replayed
}
