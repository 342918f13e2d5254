; Opens a database in memory and asks it one thing.
@name = private constant [9 x i8] c":memory:\00"
@query = private constant [9 x i8] c"select 1\00"

declare i32 @sqlite3_open(ptr, ptr)
declare i32 @sqlite3_exec(ptr, ptr, ptr, ptr, ptr)

define i32 @main() {
  %handle = alloca ptr
  %opened = call i32 @sqlite3_open(ptr @name, ptr %handle)
  %database = load ptr, ptr %handle
  %asked = call i32 @sqlite3_exec(ptr %database, ptr @query, ptr null, ptr null, ptr null)
  %status = or i32 %opened, %asked
  ret i32 %status
}
