greeting: Hello
host: greeter.example.com
