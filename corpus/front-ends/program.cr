def checked(n)
  raise "odd" if n.odd?
  n * n
rescue
  1
end

results = Channel(Int32).new
spawn { (1..10).each { |n| results.send checked(n) } }
puts (1..10).sum { results.receive }
