; Catches, filters and calls outside any invoke, as libstdc++'s personality reads them.
; readelf: OBJECT WEAK HIDDEN _ DW.ref.__gxx_personality_v0
; stdout: 0
; stdout: 1
; stdout: 2
; stdout: -1
; stdout: passed through
; stdout: passed through
@_ZTIi = external constant ptr
@_ZTId = external constant ptr
@_ZTIl = external constant ptr

declare void @raise_kind(i32)
declare i32 @__gxx_personality_v0(...)
declare i32 @llvm.eh.typeid.for(ptr)
declare ptr @__cxa_begin_catch(ptr)
declare void @__cxa_end_catch()

define i32 @classify(i32 %kind) personality ptr @__gxx_personality_v0 {
  invoke void @raise_kind(i32 %kind) to label %quiet unwind label %landing
quiet:
  %is_last = icmp eq i32 %kind, 5
  %again = select i1 %is_last, i32 4, i32 0
  call void @raise_kind(i32 %again)
  ret i32 0
landing:
  %caught = landingpad { ptr, i32 } catch ptr @_ZTIi catch ptr @_ZTId filter [1 x ptr] [ptr @_ZTIl]
  %exception = extractvalue { ptr, i32 } %caught, 0
  %selector = extractvalue { ptr, i32 } %caught, 1
  call ptr @__cxa_begin_catch(ptr %exception)
  call void @__cxa_end_catch()
  %integer = call i32 @llvm.eh.typeid.for(ptr @_ZTIi)
  %is_integer = icmp eq i32 %selector, %integer
  %is_filtered = icmp slt i32 %selector, 0
  %number = select i1 %is_integer, i32 1, i32 2
  %result = select i1 %is_filtered, i32 -1, i32 %number
  ret i32 %result
}
