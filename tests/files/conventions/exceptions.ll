; An exception leaves a chain of tail calls that has changed the number of stack arguments.
; Were the stack pointer not recovered, the stack would overflow.
; link: -lstdc++
; run: catches(3000) == 3000
; run: catches_aligned(3000) == 3000
; run: through_invoke() == 5

declare void @throw_it()
declare i32 @__gxx_personality_v0(...)
declare ptr @__cxa_begin_catch(ptr)
declare void @__cxa_end_catch()

define tailcc void @few([9 x i64] %some) {
  musttail call tailcc void @many([9 x i64] %some, [400 x i64] zeroinitializer)
  ret void
}

define tailcc void @many([9 x i64] %some, [400 x i64] %more) {
  call void @throw_it()
  ret void
}

define i64 @catches(i64 %count) personality ptr @__gxx_personality_v0 {
entry:
  %caught = alloca i64, align 8
  store volatile i64 0, ptr %caught
  br label %again
again:
  invoke tailcc void @few([9 x i64] zeroinitializer) to label %done unwind label %pad
pad:
  %thrown = landingpad { ptr, i32 } catch ptr null
  %exception = extractvalue { ptr, i32 } %thrown, 0
  call ptr @__cxa_begin_catch(ptr %exception)
  call void @__cxa_end_catch()
  %old = load volatile i64, ptr %caught
  %new = add i64 %old, 1
  store volatile i64 %new, ptr %caught
  %ends = icmp eq i64 %new, %count
  br i1 %ends, label %done, label %again
done:
  %result = load volatile i64, ptr %caught
  ret i64 %result
}

define i64 @catches_aligned(i64 %count) personality ptr @__gxx_personality_v0 {
entry:
  %caught = alloca i64, align 64
  store volatile i64 0, ptr %caught
  br label %again
again:
  invoke tailcc void @few([9 x i64] zeroinitializer) to label %done unwind label %pad
pad:
  %thrown = landingpad { ptr, i32 } catch ptr null
  %exception = extractvalue { ptr, i32 } %thrown, 0
  call ptr @__cxa_begin_catch(ptr %exception)
  call void @__cxa_end_catch()
  %old = load volatile i64, ptr %caught
  %new = add i64 %old, 1
  store volatile i64 %new, ptr %caught
  %ends = icmp eq i64 %new, %count
  br i1 %ends, label %done, label %again
done:
  %result = load volatile i64, ptr %caught
  ret i64 %result
}

define swiftcc void @fails(ptr swifterror %error) {
  store ptr inttoptr (i64 5 to ptr), ptr %error
  ret void
}

define swifttailcc void @passes_on(ptr swifterror %error) {
  call swiftcc void @fails(ptr swifterror %error)
  ret void
}

; A Swift error comes back from an `invoke` too.
define i64 @through_invoke() personality ptr @__gxx_personality_v0 {
  %error = alloca swifterror ptr
  store ptr null, ptr %error
  invoke swifttailcc void @passes_on(ptr swifterror %error) to label %done unwind label %pad
pad:
  %thrown = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %thrown
done:
  %given = load ptr, ptr %error
  %number = ptrtoint ptr %given to i64
  ret i64 %number
}
