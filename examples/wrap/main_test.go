package main

func Example() {
	main()
	// Output:
	// the server saw 50 requests: 0 refused, 50 applied, 0 replayed
}
