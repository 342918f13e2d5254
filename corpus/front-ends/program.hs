import Control.Exception

checked :: Int -> IO Int
checked n = evaluate (if odd n then throw Overflow else n * n) `catch` \e -> const (pure 1) (e :: ArithException)

main :: IO ()
main = mapM checked [1 .. 10] >>= print . sum
